import unicodedata

import pytest

from cvlnm.data.english import is_english

ENGLISH = {
    "none": [],
    "sentences": ["A dog runs on the grass.", "Two men sit in a café with crème brûlée."],
    "plain": ["a plain red card"] * 30,
    "numbered": [f"card {n} caption {n % 5}" for n in range(100)],
    "tags": ["1girl, solo, long hair", "los angeles, sunset", "jalapeño, taco", "van, road"] * 9,
    "birds": ["Rüppell's vulture", "Passer domesticus", "Black-footed albatross"] * 9,
    "radiology": ["ET tube in situ", "PA chest, no pneumothorax", "LA enlargement, 5 µm"] * 9,
    "names": ["José García", "Zürich", "São Paulo", "Björk", "Île Maurice"],
    "one loanword": [f"café {n}" for n in range(50)],
    "a few strays": ["a dog runs"] * 8 + ["ein Hund läuft mit einem Ball", "一只狗在跑"],
}
OTHERS = {
    "de": ["Ein kleiner Hund läuft mit einem Ball über die grüne Wiese."],
    "fr": ["Un chien court dans l'herbe.", "Deux enfants jouent sur la plage."],
    "es": ["Un perro corre por el campo.", "Una mujer mira a los niños."],
    "pt": ["Um cão a correr na relva.", "Uma mulher com o filho."],
    "nl": ["Een hond rent in het gras.", "Twee mannen op een bank."],
    "tr": ["Bir köpek çimlerde koşuyor.", "Sahilde oynayan çocuklar."],
    "id": ["Seekor anjing berlari di rumput.", "Dua anak sedang bermain."],
    "vi": ["Một con chó đang chạy trên cỏ."],
    "fi": ["Koira juoksee ja hyppää.", "Mies istuu penkillä."],
    "zh": ["一只狗"],
    "ru": ["Собака"],
    "ja": ["iPhoneを持つ男性", "Toyotaの赤い車", "犬が走る", "海辺の子供たち", "雪の山"],
}


@pytest.mark.parametrize("kind", ENGLISH)
def test_texts_are_english_without_clear_evidence_against_it(kind):
    assert is_english(iter(ENGLISH[kind]))


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("language", OTHERS)
def test_other_languages_are_found(language, form):
    assert not is_english(unicodedata.normalize(form, text) for text in OTHERS[language])


def test_a_large_corpus_is_not_judged_by_its_start():
    assert not is_english(ENGLISH["plain"] * 100 + OTHERS["de"] * 9_000)
