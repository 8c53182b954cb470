"""Write the demo's invented sample beside this file."""

import csv
import json
import random
from pathlib import Path

WHEN = ("今天 昨晚 周末 一大早 中午 下班后 刚才 这周 假期里 傍晚 午休时 放学后").split()
WHAT = (
    "食堂的新菜 楼下的面馆 这趟高铁 新来的同事 这部电影 小区的物业 这家酒店 "
    "公司的年会 学校的讲座 街角的书店 这场球赛 快递小哥 这首新歌 图书馆"
).split()
VERY = ["真的", "实在", "也", "居然", "果然", "简直", ""]
TAIL = ["", "", "！", "。", "，记录一下", "，你们觉得呢", "，下次再说", "，跟朋友聊了半天", "……"]
PLAIN = ["改了时间", "在二楼", "照常开放", "发了通知", "换了地方", "排在第三个"]
OPINION = {
    "positive": (
        "太棒了 很满意 让人开心 特别好 值得推荐 很贴心 好喜欢 超出预期 不错 很给力 没有让我失望"
    ).split(),
    "negative": (
        "太差了 很失望 让人生气 特别烂 再也不想碰 很糟糕 好难受 气死我了 态度差 很烦人 一点也不好"
    ).split(),
}
EMOTICONS = {
    "positive": ("哈哈 哈哈 嘻嘻 赞 good 心 爱你 鼓掌 太开心 给力 可爱 耶").split(),
    "negative": ("泪 泪 怒 抓狂 衰 汗 委屈 生病 可怜 伤心 失望 微笑").split(),
}
PARTS = ["屏幕", "电池", "相机", "客服", "系统", "信号", "外壳", "音质", "充电", "售后"]
# Opinions that only the gold files have: what fine-tuning adds to pretraining.
OF_PHONES = {
    "positive": ["很清楚", "很耐用", "很流畅", "反应很快"],
    "negative": ["老是死机", "发热严重", "又卡住了", "用两天就坏"],
}


def everyday(chance):
    side, other = chance.sample(list(OPINION), 2)
    opening = chance.choice(WHEN) + chance.choice(WHAT)
    if chance.random() < 0.2:
        return opening + chance.choice(PLAIN) + chance.choice(TAIL)
    text = opening + chance.choice(VERY) + chance.choice(OPINION[side]) + chance.choice(TAIL)
    for _ in range(chance.choice([0, 1, 1, 1, 1, 2])):
        text += f"[{chance.choice(EMOTICONS[side if chance.random() < 0.9 else other])}]"
    return text


def message(chance):
    text, kind = everyday(chance), chance.random()
    if kind < 0.04:
        return "转发微博"
    if kind < 0.2:
        return f"{text}//@示例用户{chance.randrange(9)}:{everyday(chance)}"
    return f"{text} http://example.com/{chance.randrange(999)}" if kind < 0.3 else text


def review(chance):
    side, other = chance.sample(list(OPINION), 2)
    opinion = chance.choice(chance.choice([OPINION, OPINION, OF_PHONES])[side])
    text = f"{chance.choice(WHEN)}试了新手机，{chance.choice(PARTS)}{chance.choice(VERY)}{opinion}"
    if chance.random() < 0.2:
        text += f"[{chance.choice(EMOTICONS[side])}]"
    return text, side if chance.random() < 0.95 or "[" in text else other


def main():
    chance, here = random.Random(0), Path(__file__).parent
    with (here / "dump.jsonl").open("w", encoding="utf-8", newline="\n") as file:
        for number in range(4000):
            day = f"2013-{chance.randint(5, 6):02}-{chance.randint(1, 30):02}"
            row = {"id": str(number), "text": message(chance), "created_at": day}
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
    drawn = (review(chance) for _ in range(600))
    reviews = list({text.partition("[")[0]: (text, label) for text, label in drawn}.values())
    for name, start, stop in [("train", 0, 200), ("dev", 200, 300), ("test", 300, 500)]:
        with (here / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(
                [("text", "label"), *reviews[start:stop]]
            )


if __name__ == "__main__":
    main()
