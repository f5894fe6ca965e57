"""Phone labels of other alphabets, as IPA."""

import unicodedata
from collections.abc import Callable


def _parse_pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


_SAMPA = _parse_pairs(
    "A=ɑ {=æ 6=ɐ Q=ɒ E=ɛ @=ə 3=ɜ I=ɪ O=ɔ 2=ø 9=œ &=ɶ U=ʊ }=ʉ V=ʌ Y=ʏ 1=ɨ 7=ɤ 8=ɵ M=ɯ "
    "B=β C=ç D=ð G=ɣ L=ʎ J=ɲ N=ŋ R=ʁ S=ʃ T=θ H=ɥ Z=ʒ ?=ʔ X=χ F=ɱ 4=ɾ 5=ɫ W=ʍ"
)
_ENGLISH_CONSONANTS = _parse_pairs("ch=tʃ jh=dʒ sh=ʃ zh=ʒ th=θ dh=ð ng=ŋ y=j r=ɹ") | {
    item: item for item in "pbtdkgfvszmnlw"
}
_ARPABET = _ENGLISH_CONSONANTS | _parse_pairs(
    "aa=ɑ ae=æ ah=ʌ ao=ɔ aw=aʊ ax=ə axr=ɚ ay=aɪ eh=ɛ er=ɝ ey=eɪ ih=ɪ ix=ɨ iy=i ow=oʊ oy=ɔɪ uh=ʊ uw=u ux=ʉ "
    "hh=h hv=ɦ dx=ɾ nx=n el=l em=m en=n eng=ŋ q=ʔ wh=ʍ pcl=p bcl=b tcl=t dcl=d kcl=k gcl=g"
)
_MOCHA = _ENGLISH_CONSONANTS | _parse_pairs(
    "h=h @=ə @@=ɜ a=æ aa=ɑ ai=aɪ e=ɛ ei=eɪ eir=eə i=ɪ i@=ɪə ii=i iy=i o=ɒ oi=ɔɪ oo=ɔ ou=əʊ ow=aʊ u=ʊ uh=ʌ uu=u"
)
_PB2007 = {item: item for item in "aeiyuopbtdkgfvszmnlwj"} | _parse_pairs(
    "e^=ɛ o^=ɔ x=ø x^=œ q=ə a~=ɑ e~=ɛ o~=ɔ x~=œ s^=ʃ z^=ʒ r=ʁ h=ɥ"
)
_DENTAL_MARK = "\u032a"


def _parse_ipa(label: str) -> str:
    """Without marks of length, stress, nasality and the like, which leave the place as it is."""
    letters = unicodedata.normalize("NFD", label.replace(":", ""))
    return "".join(
        letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Lm") or letter == _DENTAL_MARK
    )


def _parse_sampa(label: str) -> str:
    if not label.isascii():
        return ""
    label = label.removesuffix("_h").replace("r\\", "ɹ").replace("R\\", "ʀ")
    return "".join(_SAMPA.get(item, item) for item in label if item not in ':~="%/')


def _parse_arpabet(label: str) -> str:
    return _ARPABET.get(label.lower().rstrip("012"), "")


ALPHABETS: dict[str, Callable[[str], str]] = {"IPA": _parse_ipa, "SAMPA": _parse_sampa, "ARPAbet": _parse_arpabet}
# The notations of two public corpora, which give some letters other sounds.
NOTATIONS: dict[str, Callable[[str], str | None]] = {"MOCHA-TIMIT": _MOCHA.get, "PB2007": _PB2007.get}
