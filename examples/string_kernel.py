"""A kernel on strings: find DNA sequences that hide a motif, by the substrings that they share."""

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from fastkernel import SVC, check_mercer

MOTIF = "GATTACAGATTC"
substrings = HashingVectorizer(analyzer="char", ngram_range=(6, 6), alternate_sign=False)


def spectrum_kernel(A, B):
    """The cosine between counts of six-letter substrings, for two lists of strings."""
    return substrings.transform(A) @ substrings.transform(B).T


rng = np.random.default_rng(0)
y, sequences = np.arange(600) % 2, []
for hidden in y:
    letters, place = "".join(rng.choice(list("ACGT"), rng.integers(30, 60))), rng.integers(30)
    sequences.append(letters[:place] + MOTIF * hidden + letters[place:])

assert check_mercer(spectrum_kernel, sequences[:100])
model = SVC(kernel=spectrum_kernel).fit(sequences[:400], y[:400])
print(f"accuracy: {model.score(sequences[400:], y[400:]):.1%}")
