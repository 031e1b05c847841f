"""Texts on which tokenizers tend to disagree."""

# ruff: noqa: RUF001

import random
import unicodedata

LANGUAGES = [
    "The quick brown fox doesn't jump over 1,234,567 lazy dogs; they're asleep, I'd say. WE'LL SEE, IT'S 9:05!",
    "Café déjà vu: l'œuvre naïve d'Ångström coûte 12,50 € à Noël, señor. Größe, STRASSE, İstanbul'da ılık.",
    "Tiếng Việt có nhiều dấu: người, đường, Tie\u0302\u0301ng Vie\u0323\u0302t. Příliš žluťoučký kůň, zażółć gęślą.",
    "Вчера вечером мы долго гуляли по набережной. Ёжик її знайшов. ΟΔΟΣ προς τη θάλασσα, ᾠδή.",
    "我们今天下午去图书馆看书，然后（如果不下雨）一起吃饭。價格是１２３元！𠮷野家",
    "東京タワーへ行きました。ｶﾞｷﾞｸﾞ、がんばって、か\u3099んは\u3099って㌔㍿①",
    "오늘은 날씨가 좋아서 공원에 갔습니다. \u1112\u1161\u11ab\u1100\u1173\u11af ㅋㅋㅋ",
    "ذهبتُ إلى السُّوقِ صباحًا واشتريت ٣ كتب ﷺ ﻻ. שָׁלוֹם עולם, מה שלומך? می\u200cروم",
    "मैं कल बाज़ार गया और क्षत्रिय की किताब ख़रीदी। আমি বাংলায় কথা বলি। நான் தமிழ் பேசுவேன்.",
    "วันนี้อากาศดีมากน้ำทะเลใส ສະບາຍດີ ខ្ញុំស្រឡាញ់ မင်္ဂလာပါ བཀྲ་ཤིས། გამარჯობა Բարև ሰላም",
    "👩\u200d🔬 👨\u200d👩\u200d👧\u200d👦 👍🏽 🇫🇷🇯🇵 1\ufe0f\u20e3 ❤\ufe0f ™\ufe0f ©\u200d™\u0301 🫩 𝐁𝐨𝐥𝐝 ﬁnal ½ x²",
    'def f(x):\n\tif x >= 0x1F:  # ok\n        return {"a": [1, 2.5e-3]}\r\n\r\n</div><a href="http://a.b/c?d=e">',
]

ODD = [
    "",
    " ",
    "\n",
    "  two  spaces\ta tab\r\n\n\n lines \n  12 and a tail   ",
    "\ufeffzero\u200bwidth\u00a0space soft\u00adhyphen\u2028line\u3000wide\x85next\x0b\x0c\x1c\ufffd",
    "\x01\x02control first ﬁ\x01\x02 then\x00nul \x7f\x04\x06",
    "▁already ▁▁marked▁ Ġand ##split <0x41> <0xE2>",
    "it'ſ 'S 'Ll ''s ' s 'tis do not n't . , ?",
    "." * 77 + " " + "0" * 41 + " " + "a" * 100 + " " + "b" * 101 + " " * 50 + "ha" * 150,
    "a" + "\u0301\u0323" * 40 + "\u0344\u0f73 \u0600\u00b2\u0301 \u0915\u094d\u0958\u0301",
]

SPACES = [" ", " ", " ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u3000", "\u2009", " \n ", "\x85"]
BLOCKS = [(0, 0x80), (0x80, 0x250), (0x300, 0x370), (0x370, 0x1100), (0x1100, 0x1200), (0x1200, 0x3400)]
BLOCKS += [(0x3400, 0xD800), (0xE000, 0x10000), (0xFB00, 0x10000), (0x10000, 0x20000), (0x20000, 0x110000)]


def noise(rng: random.Random, tokens: list[str]) -> str:
    """Mixes scraps of real text, spaces, added tokens and characters from all planes."""
    parts = []
    for _ in range(rng.randint(1, 14)):
        kind = rng.random()
        if kind < 0.3:
            text = rng.choice(LANGUAGES + ODD[3:])
            start = rng.randrange(len(text))
            parts.append(text[start : start + rng.randint(1, 12)])
        elif kind < 0.55:
            parts.append(rng.choice(SPACES))
        elif kind < 0.67 and tokens:
            token = rng.choice(tokens)
            parts.append(rng.choice([token, token, token, token.upper(), token[:-1]]))
        else:
            block = rng.choice(BLOCKS)
            parts += [chr(rng.randrange(*block)) for _ in range(rng.randint(1, 3))]
    return "".join(parts)


def every_character() -> list[str]:
    """Every code point outside the empty planes, between a letter and a digit, so that its class shows."""
    codes = [*range(0xD800), *range(0xE000, 0x20100), *range(0x2A600, 0x33500), *range(0xE0000, 0xE0200), 0x10FFFF]
    chunks = [codes[i : i + 512] for i in range(0, len(codes), 512)]
    parts = [unicodedata.normalize("NFD", chr(c)) for c in codes if unicodedata.decomposition(chr(c))]
    return [" ".join(parts)] + ["".join(f"a{chr(c)}1" for c in chunk) for chunk in chunks]
