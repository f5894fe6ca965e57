import pytest
from hypothesis import given
from hypothesis import strategies as st

from midsag.phones.classes import classify_phones


@pytest.mark.parametrize(
    ("labels", "alphabet", "expected"),
    [
        ("ç ɛ̃ aː t͡ʃ kʰ y t̪", "IPA", {"ç": "palatal", "t͡ʃ": "postalveolar", "kʰ": "velar", "t̪": "dental"}),
        ("a~ 9~ 2 R H S y J", "SAMPA", {"R": "uvular", "S": "postalveolar", "y": "front rounded vowel"}),
        ("{ aI T D N r\\ i: tS", "SAMPA", {"T": "dental", "N": "velar", "aI": "diphthong", "r\\": "alveolar"}),
        ("AA1 IY0 T D N S Y R", "ARPAbet", {"T": "alveolar", "N": "alveolar", "S": "alveolar", "Y": "palatal"}),
        ("aa uw hh ng y", "ARPAbet", {"y": "palatal", "ng": "velar", "uw": "back vowel"}),
        ("a i u y x h r", "IPA or SAMPA", {"y": "front rounded vowel", "x": "velar", "h": "glottal"}),
        ("a e^ x q r s^", "PB2007", {"x": "front rounded vowel", "q": "central vowel", "r": "uvular"}),
        ("@ @@ ii uu sh y", "MOCHA-TIMIT", {"y": "palatal", "uu": "back vowel"}),
    ],
)
def test_the_corpus_as_a_whole_decides_the_alphabet(labels, alphabet, expected):
    classes = classify_phones(labels.split())
    assert (classes.alphabet, classes.unknown) == (alphabet, ())
    assert expected.items() <= classes.places.items()


def test_unknown_labels_are_not_guessed():
    classes = classify_phones(["a", "ʃ", "k", "kitten", "spn"])
    assert (classes.vowels, classes.consonants, classes.unknown) == (["a"], ["ʃ", "k"], ("kitten", "spn"))


def test_a_label_on_which_equal_alphabets_differ_is_unknown():
    classes = classify_phones(["P", "E", "T", "p"])
    assert (classes.alphabet, classes.places) == ("SAMPA or ARPAbet", {"p": "bilabial"})


def test_words_fit_no_alphabet():
    assert classify_phones(["a", "big", "red", "dog"]).places == {}


@given(st.lists(st.text(max_size=3) | st.sampled_from(["a", "T", "AA", "ʃ"])))
def test_each_label_is_either_placed_or_unknown(labels):
    classes = classify_phones(labels)
    assert sorted([*classes.vowels, *classes.consonants, *classes.unknown]) == sorted(set(labels))
