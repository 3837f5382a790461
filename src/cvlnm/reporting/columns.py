"""The figures of `metrics.json` that a table can show, with their headings."""

from cvlnm.language.modules import MODULES

COLUMNS = {
    **{f"Bleu_{n}": f"BLEU-{n}" for n in range(1, 5)},
    "METEOR": "METEOR",
    "ROUGE_L": "ROUGE-L",
    "CIDEr": "CIDEr-D",
    **{name: name for name in ("SPICE", "WMD", "CHAIRs", "CHAIRi")},
    **{
        f"{part}_recall": f"{part.title()}s"
        for part in ("noun", "adjective", "verb", "preposition", "quantifier")
    },
    "bad_endings": "Bad endings",
    **{name: name.title() for name in ("changed", "improved", "worsened")},
    **{f"{name}_share": f"{name.title()} share" for name in MODULES},
    **{f"{name}_accuracy": f"{name.title()} accuracy" for name in (*MODULES, "layout")},
    "top_weight": "Top weight",
}
