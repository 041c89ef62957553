from hypothesis import given
from hypothesis import strategies as st

from hebbcore.spec.protocol import Decoder, encode

contents = st.lists(st.sampled_from([0x7D, 0x7E, 0x5D, 0x5E, 0, 1]), min_size=1, max_size=30).map(bytes)


def test_a_frame_on_the_wire():
    assert encode(b"123456789") == b"~123456789\x26\x39\xf4\xcb~"  # CRC-32's published check value
    assert encode(b"~}")[:5] == b"~}^}]"


@given(st.lists(contents, max_size=5), st.binary(max_size=20), st.integers(1, 9))
def test_frames_survive_stale_bytes_and_any_fragmentation(frames, stale, size):
    line, decoder = stale + b"".join(map(encode, frames)), Decoder()
    assert [frame for at in range(0, len(line), size) for frame in decoder.feed(line[at : at + size])] == frames


@given(contents, st.data())
def test_a_flipped_bit_loses_only_its_own_frame(content, data):
    damaged = bytearray(encode(content))
    damaged[data.draw(st.integers(1, len(damaged) - 2))] ^= 1 << data.draw(st.integers(0, 7))
    assert Decoder().feed(bytes(damaged) + encode(b"next")) == [b"next"]
