"""Exports scikit-learn, XGBoost and LightGBM models, each as OUT/NAME/model.onnx beside its input.

`export_tabular.py OUT --large` instead exports the three ensembles that the benchmarks time."""

import sys
from pathlib import Path

import lightgbm
import numpy as np
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import (cluster, decomposition, ensemble, feature_extraction, feature_selection,
                     linear_model, mixture, naive_bayes, neighbors, neural_network, preprocessing,
                     svm, tree)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

random = np.random.default_rng(1)


def table(rows, columns):
    x = random.normal(size=(rows, columns)).astype(np.float32)
    score = x @ random.normal(size=columns) / columns ** 0.5 + x[:, 0] * x[:, 1]
    return x, score, np.digitize(score, [-0.5, 0.5])


def convert(model, x, **options):
    types = [("X", FloatTensorType([None, x.shape[-1]]))]
    if isinstance(model, xgboost.XGBModel):
        return onnxmltools.convert_xgboost(model, initial_types=types)
    if isinstance(model, lightgbm.LGBMModel):
        return onnxmltools.convert_lightgbm(model, initial_types=types, **options)
    return to_onnx(model, x[:1], options=options or None)


def save(name, converted, x):
    folder = Path(sys.argv[1]) / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(converted.SerializeToString())
    np.save(folder / "X.npy", x)


def export_large():
    x, _, classes = table(5256, 30)
    for name, model, options in [
            ("forest", ensemble.RandomForestClassifier(100, random_state=1), {"zipmap": False}),
            ("xgboost", xgboost.XGBClassifier(n_estimators=100, n_jobs=1), {}),
            ("lightgbm", lightgbm.LGBMClassifier(n_jobs=1, verbose=-1), {"zipmap": False})]:
        converted = convert(model.fit(x[256:], classes[256:]), x, **options)
        # One converter declares a single label, and ONNX Runtime holds bound outputs to that.
        converted.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "rows"
        for batch in (1, 256):
            save(f"{name}_batch{batch}", converted, x[:batch])


def export_small():
    x, score, classes = table(300, 6)
    logistic = linear_model.LogisticRegression
    for model in [
            svm.SVC(probability=True), svm.LinearSVC(), naive_bayes.GaussianNB(),
            neighbors.KNeighborsClassifier(), neural_network.MLPClassifier(8, max_iter=20),
            tree.DecisionTreeClassifier(), ensemble.ExtraTreesClassifier(5),
            ensemble.GradientBoostingClassifier(n_estimators=5), ensemble.AdaBoostClassifier(),
            xgboost.XGBClassifier(n_estimators=5), lightgbm.LGBMClassifier(verbose=-1),
            make_pipeline(SimpleImputer(), preprocessing.RobustScaler(), decomposition.PCA(3),
                          preprocessing.PolynomialFeatures(), feature_selection.SelectKBest(k=5),
                          preprocessing.KBinsDiscretizer(3, encode="onehot-dense"), logistic())]:
        save(type(model).__name__, convert(model.fit(x, classes), x), x[:20])
    for model in [svm.SVR(), svm.OneClassSVM(), cluster.KMeans(3), mixture.GaussianMixture(2),
                  ensemble.RandomForestRegressor(5), neighbors.KNeighborsRegressor(),
                  linear_model.PoissonRegressor(), xgboost.XGBRegressor(n_estimators=5)]:
        save(type(model).__name__, convert(model.fit(x, abs(score)), x), x[:20])
    x[:, 2] = random.integers(0, 6, len(x))
    x[random.random(x.shape) < 0.1] = np.nan
    model = lightgbm.LGBMRegressor(verbose=-1, min_data_per_group=5, n_estimators=10)
    model.fit(x, score + np.isin(x[:, 2], [1, 4]), categorical_feature=[2])
    save("categorical_and_missing", convert(model, x), x[:50])
    texts = np.array([" ".join(random.choice(["good", "bad", "film", "very", "plot"], 6))
                      for _ in classes])
    counts = feature_extraction.text.TfidfVectorizer(ngram_range=(1, 2), lowercase=False)
    model = make_pipeline(counts, naive_bayes.MultinomialNB())
    save("bigrams", convert(model.fit(texts, classes), texts), texts[:20])


if __name__ == "__main__":
    export_large() if "--large" in sys.argv else export_small()
