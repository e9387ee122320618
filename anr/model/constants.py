"""The framing that every plan shares. native/core/constants.hpp holds the same values."""

SAMPLE_RATE = 48000
HOP = 480
WINDOW = 2 * HOP
BINS = HOP + 1

BAND_WIDTHS = (*[2] * 13, 5, 5, 7, 7, 8, 10, 12, 13, 15, 18, 20, 24, 28, 31, 37, 42, 50, 56, 67)
"""The number of bins in each ERB band. The bands follow each other from bin 0 on."""
BANDS = len(BAND_WIDTHS)

FILTER_BINS = 96
"""The deep filter replaces the mask in this many low bins."""
FILTER_TAPS = 5

NORM_DECAY = 0.99
"""The running means that normalise the features decay by this factor in each hop."""

MIN_LSNR = -15.0
MAX_LSNR = 35.0
