"""Text on which tokenizers tend to part ways."""

AWKWARD_TEXT = [
    "",
    " ",
    "  two  spaces   and more ",
    "tab\tline\nend\r\n",
    "the ﬁne ﬂag",
    "no\xa0break\u2003wide\u3000space\x85next\u2028line",
    "a</s>b </s> c",
    "<pad><unk>",
    "<extra_id_0> cat<extra_id_1>dog <extra_id_10> <extra_id_100>",
    "＜/s＞ ＦＵＬＬ",
    "▁the▁ cat ▁",
    "nul\x00byte\x01\x0bcontrol",
    "\ufeffzero\u200bwidth",
    "日本語のテキスト Привет мир مرحبا",
    "😀😀 ❤️ x",
    "cafe\u0301 café",
    "1000000 ....... ------------",
    "a {hot dog}, hot  dog",
    "it 's here , is n't it ? ' yes ' .",
]
