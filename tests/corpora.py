"""Generated texts and events whose groups are known."""

import numpy as np

ENGLISH = [
    "parcel courier delivery late tracking warehouse shipped lost address driver",
    "invoice refund card payment charged bank receipt bill fee discount",
    "password login account reset locked email code browser profile username",
]
CHINESE = [
    "快递 包裹 物流 配送 仓库 发货 签收 地址 运费 延误",
    "电池 屏幕 充电 手机 续航 信号 耳机 发热 像素 内存",
    "酒店 房间 早餐 前台 卫生 隔音 空调 床单 入住 浴室",
]
ENGLISH_FILLER = "the my was very and today week thanks hello problem customer"
CHINESE_FILLER = "的 了 我们 非常 但是 今天 感觉 这个 已经"


def texts(n, chinese=False, seed=0, length=5):
    """Texts and their topics."""
    rng = np.random.default_rng(seed)
    themes, filler = (CHINESE, CHINESE_FILLER) if chinese else (ENGLISH, ENGLISH_FILLER)
    topics = rng.permutation(np.arange(n) % len(themes))
    words = ([*rng.choice(themes[t].split(), length), *rng.choice(filler.split(), length)] for t in topics)
    return [("" if chinese else " ").join(rng.permutation(each)) for each in words], topics


def events(users=240, tastes=6, items=40, history=10, seed=0):
    """User u draws from the `items` items of taste u % tastes."""
    rng = np.random.default_rng(seed)
    chances = 1 / np.arange(3, items + 3)
    drawn = [rng.choice(items, history, replace=False, p=chances / chances.sum()) for _ in range(users)]
    user = np.repeat(np.arange(users), history)
    return {"user": user, "item": user % tastes * items + np.concatenate(drawn)}
