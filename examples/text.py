"""Tell the docstrings of two parts of Python's standard library apart, from their words."""

import inspect
from importlib import import_module

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from fastkernel import SVC

TOPICS = {
    "numbers": ["math", "cmath", "decimal", "statistics", "fractions"],
    "mail": ["mailbox", "imaplib", "smtplib", "poplib", "email.message"],
}

topic_of = {}
for topic, names in TOPICS.items():
    for module in map(import_module, names):
        members = [m for m in vars(module).values() if inspect.isclass(m) or inspect.isroutine(m)]
        members += [m for c in members if inspect.isclass(c) for m in vars(c).values()]
        docs = [member.__doc__ for member in members if inspect.isroutine(member)]
        topic_of |= {doc: topic for doc in docs if doc and len(doc.split()) > 8}

# The TF-IDF matrix is sparse, and stays so.
model = make_pipeline(TfidfVectorizer(sublinear_tf=True), SVC(kernel="cosine"))
folds = StratifiedKFold(shuffle=True, random_state=0)
scores = cross_val_score(model, list(topic_of), list(topic_of.values()), cv=folds)
print(f"{len(topic_of)} texts, accuracy: {scores.mean():.1%}")
