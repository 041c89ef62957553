// Clocks the compiled gateware, and moves bytes between its two streams and the caller's buffers.
#include <cstddef>
#include <cstdint>

#include "top.cc"

using Top = cxxrtl_design::p_top;

extern "C" Top *board_open() { return new Top; }

extern "C" void board_close(Top *top) { delete top; }

// Runs until the board is idle, `out` is full or `cycles` have passed. Updates the three counts to what was used.
// Returns whether the board has more to do.
extern "C" bool board_run(Top *top, const uint8_t *in, size_t *in_size, uint8_t *out, size_t *out_size, size_t *cycles) {
    size_t taken = 0, given = 0, cycle = 0;
    bool busy = true;
    top->p_tx____ready.set(true);
    for (; busy && cycle < *cycles && given < *out_size; cycle++) {
        // Every output is a function of registers alone, so what this edge samples is what it leaves on the ports.
        bool offered = taken < *in_size;
        top->p_rx____valid.set(offered);
        top->p_rx____payload.set<uint8_t>(offered ? in[taken] : 0);
        top->p_clk.set(false);
        top->prev_p_clk = top->p_clk;
        top->p_clk.set(true);
        top->eval();
        taken += offered && top->p_rx____ready.get<bool>();
        if (top->p_tx____valid.get<bool>())
            out[given++] = top->p_tx____payload.get<uint8_t>();
        busy = offered || top->p_busy.get<bool>();
        top->commit();
    }
    *in_size = taken, *out_size = given, *cycles = cycle;
    return busy;
}
