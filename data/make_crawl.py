"""Write an invented crawl about a phone, and a filled sheet of it, beside this file."""

import csv
import random
from pathlib import Path

import polars as pl

import weibo_weak

WHEN = ["今天", "昨晚", "周末", "早上", "下班后", "刚才", "这两天", "用了一周，", "说实话，", ""]
WHOSE = ["新手机的", "这台手机", "我这部的", "给妈妈买的手机", "同事那台的", "新款的", "旧款的"]
PARTS = ["屏幕", "电池", "相机", "系统", "信号", "外壳", "音质", "充电器", "扬声器", "指纹解锁"]
SAID = {
    "positive": "太棒了 很满意 特别好用 超出预期 真不错 让人惊喜 越用越喜欢 挑不出毛病 比想象中强",
    "negative": "太差了 很失望 特别烂 又坏了 真糟糕 气死我了 还不如十年前的 可真是省心啊 修了三回",
    "neutral": "有几种型号 是哪家做的 参数已经公布 在哪里设置 下周开始检测 详见说明书 换了供应商",
}
FACES = {"positive": ["[赞]", "[太开心]"], "negative": ["[怒]", "[泪]"], "neutral": [""]}
TAIL = ["", "", "。", "，记录一下", "，你们呢", "，跟朋友聊了半天", "，回头再说", "……"]
REGIONS = {"广东": 5, "北京": 4, "上海": 3, "四川": 2, "浙江": 2, "湖北": 1}
# For a day of March: its messages, the weights of the classes, and what people talk about.
USUAL = (70, (40, 22, 38), "")
EVENTS = {
    8: (190, (66, 10, 24), "#春季发布会#"),
    19: (260, (12, 70, 18), "#更新后发热#"),
    20: (150, (20, 55, 25), "#更新后发热#"),
}


def message(chance, weights, topic):
    if chance.random() < 0.03:
        return "转发微博", "neutral"
    (label,) = chance.choices(list(SAID), weights)
    parts = [WHEN, WHOSE, PARTS, SAID[label].split(), TAIL, ["", "", "", *FACES[label]]]
    return topic * (chance.random() < 0.5) + "".join(map(chance.choice, parts)), label


def main():
    chance, here, rows = random.Random(0), Path(__file__).parent, []
    for day in range(1, 31):
        size, weights, topic = EVENTS.get(day, USUAL)
        for _ in range(size + chance.randint(-12, 12)):
            (region,) = chance.choices(list(REGIONS), list(REGIONS.values()))
            rows.append((f"2025-03-{day:02}", region, *message(chance, weights, topic)))
    with (here / "crawl.csv").open("w", encoding="utf-8", newline="") as file:
        lines = [("created_at", "region", "text"), *(row[:3] for row in rows)]
        csv.writer(file, lineterminator="\n").writerows(lines)
    sheet = here / "crawl-labelled.csv"
    sheet.unlink(missing_ok=True)
    drawn = weibo_weak.sample(here / "crawl.csv", sheet).added
    labels = pl.Series([rows[number - 1][3] for number in drawn["row"]])
    drawn.with_columns(label=labels).write_csv(sheet)


if __name__ == "__main__":
    main()
