"""A scikit-learn pipeline that takes strings and answers with one."""

from pathlib import Path

import numpy as np
import onnx

from tools.models.trained.case import Feed, Needs, Recipe

COLUMNS = ["text", "channel"]
MESSAGES = [
    ("My card was charged twice for one order", "mail", "billing"),
    ("Please send the invoice for last month", "mail", "billing"),
    ("When will the refund reach my account?", "phone", "billing"),
    ("The price on the invoice is wrong", "chat", "billing"),
    ("The parcel has not arrived yet", "chat", "delivery"),
    ("Can you deliver my order to another address?", "phone", "delivery"),
    ("The courier left the parcel in the rain", "phone", "delivery"),
    ("Tracking says delivered but nothing arrived", "mail", "delivery"),
    ("I forgot my password and cannot log in", "chat", "login"),
    ("The reset link for my password has expired", "mail", "login"),
    ("My account is locked after three attempts", "chat", "login"),
    ("The app asks me to log in every minute", "chat", "login"),
]
# Unseen words, an unseen channel, capitals, and a text with no known word.
UNSEEN = [
    ("I was CHARGED twice, please refund", "mail"),
    ("Where is the parcel? It has not arrived.", "letter"),
    ("Cannot log in with the new password", "chat"),
    ("Hello", "phone"),
]


def support_messages(model: Path, _: Needs) -> list[Feed]:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import StringTensorType
    from sklearn.compose import ColumnTransformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    words, channels = TfidfVectorizer(ngram_range=(1, 2)), OneHotEncoder(handle_unknown="ignore")
    features = ColumnTransformer([("words", words, 0), ("channels", channels, [1])])
    table = np.array(MESSAGES, object)
    pipeline = make_pipeline(features, LogisticRegression(C=10)).fit(table[:, :2], table[:, 2])
    inputs = [(name, StringTensorType([None, 1])) for name in COLUMNS]
    # The default locale, en_US.UTF-8, is missing from many containers, and ONNX Runtime then refuses the model.
    options = {LogisticRegression: {"zipmap": False}, TfidfVectorizer: {"locale": "C.UTF-8"}}
    onnx.save(convert_sklearn(pipeline, initial_types=inputs, options=options), model)
    unseen = np.array(UNSEEN, object)
    return [{name: rows[:, [k]] for k, name in enumerate(COLUMNS)} for rows in (unseen, unseen[:1])]


RECIPES = {"sklearn_strings": Recipe(support_messages)}
