"""The estimators that `--method` names. To add one, add its file and a line here."""

from importlib.util import find_spec

METHODS = {
    "mlr": "midsag.models.mlr:MLR",
    "rvm": "midsag.models.rvm:RVM",
    "gmm": "midsag.models.gmm:GMM",
    "hmm": "midsag.models.hmm.estimator:HMM",
    "net": "midsag.models.net.estimator:Net",
    "pretrained": "midsag.models.encoder.pretrained:Pretrained",
    "ssl": "midsag.models.ssl.estimator:SSL",
}
# Model files hold these too, but `train` does not offer them.
INTERNAL_METHODS = {
    "base": "midsag.models.encoder.base:Base",
    "encoder": "midsag.models.encoder.estimator:TunedEncoder",
}
DEFAULT_METHOD = "pretrained" if find_spec("jax") else "net"  # JAX has no wheels for Intel Macs
FUSIONS = ("early", "late", "adaptive")
