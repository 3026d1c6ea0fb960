"""Colours that stay apart for colour-blind readers, shared by the plots and the reports."""

#: Okabe and Ito's palette without its black and pale yellow, then two of Paul Tol's muted colours.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933")
#: For rows in no cluster.
GREY = "#8a929b"
INK = "#1c2530"


def color(cluster: int) -> str:
    return GREY if cluster < 0 else PALETTE[cluster % len(PALETTE)]
