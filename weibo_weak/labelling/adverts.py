"""Promotions and lotteries, whose cheerful emoticons say nothing about anyone's feelings."""

import polars as pl

from weibo_weak.text.buffers import Strings
from weibo_weak.text.markup import Flags

# A text is an advert if it has one strong sign, or two different weak ones.
_STRONG = """
    抽奖 包邮 有奖 转发此 转发本 转发并 转发即 转发就 转发有 转发送 转发赢 转发+ 关注并
    关注+ 即有机会 就有机会 均有机会 有机会获 有机会赢 赢取 优惠券 代金券 免费领 免费送
    免费试用 免费申请 限时 仅售 仅需 折起 元起 立减 秒杀价 活动价 优惠价 惊喜价 团购价 抢购
    热卖 火热进行 火热报名 活动地址 活动详情 活动时间 活动链接 参与地址 购买地址 购买链接
    详情请 详情点 详情见 猛戳 点击链接 快来参加 快来参与 快来抢 一起来参加 推荐给大家 等你来拿
    等你拿 等你来 加微信 微信号 加v 订购 咨询电话 热线 招代理 好礼 豪礼 大礼包 奖品
    现金红包 抢红包 领取 手气 签到 领券 券后 下载地址 客户端 幸运粉丝 点此播放 来看看我拍
    发布了头条文章 发表了博文 分享自 试听地址 听我唱的 击败了全国 更多精彩 也来看看 正在热映
    抽取 专享 尽在 私信我
""".split()  # noqa: SIM905
_WEAK = """
    活动 参与 转发 关注 免费 优惠 特价 折扣 促销 团购 报名 预订 预约 咨询 详情 点击
    链接 地址 快来 赶快 赶紧 速来 机会 福利 红包 礼品 送出 赠送 获得 中奖 好运 试试 分享
    推荐 欢迎 亲们 新品 新款 上市 现货 正品 专柜 代购 店铺 淘宝 购买 下单 会员 扫码 投票
    下载 官方 独家 惊喜 价值 名额 全新 单品 这款 精品 面膜 肌肤 保湿 品牌 系列 推出 来袭
    敬请期待 不要错过 私信 为您 来看看 体验
""".split()  # noqa: SIM905


def are_adverts(texts: Strings, among: Flags) -> Flags:
    """Which of the plain texts `among` are adverts."""
    column = pl.Series(texts.to_arrow()).filter(among)
    weak_signs = column.str.extract_many(_WEAK).list.n_unique()
    found = among.copy()
    found[among] = (column.str.contains_any(_STRONG) | (weak_signs >= 2)).to_numpy()
    return found
