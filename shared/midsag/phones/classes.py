"""The place of articulation of each phone label."""

from collections.abc import Iterable
from dataclasses import dataclass

from midsag.phones.alphabets import ALPHABETS, NOTATIONS

VOWELS = {
    "front vowel": "i ɪ e ɛ",
    "front rounded vowel": "y ʏ ø œ ɶ",
    "central vowel": "ɨ ʉ ɘ ɵ ə ɚ ɜ ɝ ɞ",
    "open vowel": "a æ ɐ ɑ ɒ",
    "back vowel": "u ɯ ʊ o ɤ ɔ ʌ",
    "diphthong": "aɪ aʊ ɔɪ eɪ oʊ əʊ ɪə eə ɛə ʊə ɔʏ ai au ei ou oi ɔi ɛi œy",
}
CONSONANTS = {
    "bilabial": "p b m ɸ β ʙ ɓ",
    "labiodental": "f v ɱ ʋ pf",
    "dental": "θ ð t̪ d̪ n̪ s̪ z̪ l̪",
    "alveolar": "t d n s z l ɫ r ɾ ɹ ɬ ɮ ɗ ts dz ʦ ʣ",
    "postalveolar": "ʃ ʒ tʃ dʒ ʧ ʤ",
    "retroflex": "ʈ ɖ ɳ ʂ ʐ ɭ ɽ ɻ ʈʂ ɖʐ tʂ dʐ",
    "palatal": "c ɟ ɲ ʝ j ʎ ɕ ʑ tɕ dʑ",  # ç arrives as c, without its cedilla
    "labial-palatal": "ɥ",
    "velar": "k g ɡ ŋ x ɣ ɰ ɧ",
    "labial-velar": "w ʍ",
    "uvular": "q ɢ ɴ χ ʁ ʀ",
    "pharyngeal": "ħ ʕ",
    "glottal": "h ɦ ʔ",
}
PLACES = (*VOWELS, *CONSONANTS)
_PLACE_OF = {sound: place for place, sounds in (VOWELS | CONSONANTS).items() for sound in sounds.split()}


@dataclass(frozen=True)
class PhoneClasses:
    alphabet: str | None  # "IPA or SAMPA" where both fit as well; None where none reads half of the labels
    places: dict[str, str]  # by label, in the order of PLACES
    unknown: tuple[str, ...]

    @property
    def vowels(self) -> list[str]:
        return [label for label, place in self.places.items() if place in VOWELS]

    @property
    def consonants(self) -> list[str]:
        return [label for label, place in self.places.items() if place in CONSONANTS]


def classify_phones(labels: Iterable[str]) -> PhoneClasses:
    """By the alphabet that reads the most labels. A label on which equally good alphabets differ is unknown."""
    distinct = sorted(set(labels))
    readings = {
        name: {label: place for label in distinct if (place := _PLACE_OF.get(to_ipa(label) or ""))}
        for name, to_ipa in (ALPHABETS | NOTATIONS).items()
    }
    maximum = max(map(len, readings.values()))
    if not maximum or 2 * maximum < len(distinct):
        return PhoneClasses(None, {}, tuple(distinct))
    best = {name: reading for name, reading in readings.items() if len(reading) == maximum}
    best = {name: reading for name, reading in best.items() if name in ALPHABETS} or best
    agreed = set.intersection(*(set(reading.items()) for reading in best.values()))
    places = dict(sorted(agreed, key=lambda pair: (PLACES.index(pair[1]), pair[0])))
    return PhoneClasses(" or ".join(best), places, tuple(label for label in distinct if label not in places))
