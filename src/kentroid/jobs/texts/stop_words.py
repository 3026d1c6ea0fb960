"""Words that say nothing about a topic. Frequent words of other languages are only weighted down."""

#: Short on purpose: the usual lists also drop "bill", "call", "fire" and "system", which are topics.
_ENGLISH = """
about above across after again against all almost along already also although always am among an and another
any anyone anything are aren around as at be because been before being below best better between both but by
can cannot could couldn did didn do does doesn doing don done down during each either else enough etc even
ever every everyone everything few for from further get gets getting got had hadn has hasn have haven having
he her here hers herself him himself his how however if in into is isn it its itself just least less let ll
many may me might more most much must my myself neither never no nor not nothing now of off often on once one
only onto or other others our ours out over own per please quite rather re really said same say says shall she
should shouldn since so some someone something still such than that the their theirs them themselves then
there therefore these they this those though through thus to too toward towards two under until up upon us use
used uses using ve very via was wasn way we well were weren what whatever when where whether which while who
whom whose why will with within without would wouldn yet you your yours yourself
"""
_MARKUP = "amp com gt href lt nbsp quot www"
_CHINESE = (
    "的 了 着 是 在 和 与 及 或 也 都 就 还 又 很 太 我 你 他 她 它 们 这 那 个 吗 呢 吧 啊 呀 哦 把 被 而"
)

STOP_WORDS = frozenset(f"{_ENGLISH} {_MARKUP} {_CHINESE}".split())
