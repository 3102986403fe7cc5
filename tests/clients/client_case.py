"""A daemon that answers HTTP and gRPC, and clients for it."""

import sys
from pathlib import Path

import grpc
import numpy as np
import tritonclient.grpc
import tritonclient.http
from harness import PATIENCE_SECONDS
from prediction import float_tensor, predict_request
from service import ServiceCase
from tritonclient.utils import np_to_triton_dtype

GRPC = 'grpc_listen = "127.0.0.1:0"'
LOOPBACK = ["--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0"]
GRPCURL = Path(sys.executable).with_name("grpcurl")
PREDICTION = "/tensorflow.serving.PredictionService/"
ONE_X = {"x": np.float32([1])}


def predict_x(*values, **model):
    return predict_request({"x": float_tensor(*values)}, **model)


class Triton:
    """Triton's own client, over one protocol."""

    def __init__(self, api, port, **options):
        self.api, self.is_http = api, api is tritonclient.http
        self.client = api.InferenceServerClient(f"127.0.0.1:{port}", **options)

    def inputs(self, arrays, as_json=False):
        inputs = []
        for name, array in arrays.items():
            inputs.append(self.api.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)))
            inputs[-1].set_data_from_numpy(array, **{"binary_data": False} if as_json else {})
        return inputs

    def infer(self, arrays=ONE_X, model="m", as_json=False, **options):
        return self.client.infer(model, self.inputs(arrays, as_json), **options)

    def ask(self, method, *args):
        """Returns a dict for either protocol."""
        return getattr(self.client, method)(*args, **{} if self.is_http else {"as_json": True})


class ClientCase(ServiceCase):
    def serve(self, *lines, top=()):
        return super().serve(*lines, top=[GRPC, *top])

    def tritons(self):
        both = [Triton(tritonclient.http, self.port), Triton(tritonclient.grpc, self.grpc_port)]
        for triton in both:
            self.addCleanup(triton.client.close)
        return both

    def channel(self, credentials=None, target=None, options=()):
        """It has a connection of its own."""
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1),
                   *options]
        target = target or f"127.0.0.1:{self.grpc_port}"
        return self.enterContext(grpc.secure_channel(target, credentials, options) if credentials
                                 else grpc.insecure_channel(target, options))

    def rpc(self, message, method=PREDICTION + "Predict", channel=None, **options):
        return (channel or self.channel()).unary_unary(method)(
            message, **{"timeout": PATIENCE_SECONDS, **options})

    def assert_refused(self, code, words, *args, **options):
        with self.assertRaises(grpc.RpcError) as caught:
            self.rpc(*args, **options)
        self.assertEqual(caught.exception.code().name, code, caught.exception.details())
        self.assertIn(words, caught.exception.details())
