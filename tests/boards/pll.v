// A PLL with no dynamics: it measures one period of its reference, and then runs free.
module ideal_pll #(parameter MULTIPLY = 1, DIVIDE = 1) (input reference, output reg clock = 0, output reg locked = 0);
  realtime first, half;
  initial begin
    @(posedge reference) first = $realtime;
    @(posedge reference) half = ($realtime - first) * DIVIDE / MULTIPLY / 2;
    locked <= #(20 * half) 1;
    forever #(half) clock = ~clock;
  end
endmodule

// Takes the place of SB_PLL40_PAD, which is an empty box in yosys's library.
module ice40_pll (input PACKAGEPIN, RESETB, BYPASS, output PLLOUTGLOBAL, LOCK);
  parameter FEEDBACK_PATH = "", DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0;
  ideal_pll #(DIVF + 1, (DIVR + 1) << DIVQ) pll (PACKAGEPIN, PLLOUTGLOBAL, LOCK);
endmodule
