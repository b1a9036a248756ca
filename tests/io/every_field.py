"""A model that uses every field of onnx.proto, in every way that a file can differ."""

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, TypeProto, helper


def field(number, payload):
    """A length-delimited field with a number below 16."""
    return bytes([number << 3 | 2]) + TensorProto(raw_data=payload).SerializeToString()[1:]


def messages(message):
    """The message and all that it holds."""
    yield message
    for item, value in message.ListFields():
        if item.message_type:
            for part in value if item.is_repeated else [value]:
                yield from messages(part)


def describe(message):
    message.doc_string = "about it"
    message.metadata_props.add(key="key", value="value")
    message.metadata_props.add(key="key", value="")
    message.metadata_props.add()
    return message


def floats(name, values=(1.5, -0.0)):
    return helper.make_tensor(name, TensorProto.FLOAT, [len(values)], values)


def tensors():
    """Each dtype up to int2, raw and typed, then the odd cases."""
    for code in range(1, 27):
        if code != TensorProto.STRING:
            values = np.array([1, 0, -1]).astype(helper.tensor_dtype_to_np_dtype(code))
            raw = onnx.numpy_helper.from_array(values, f"raw{code}")
            yield raw
            typed = TensorProto(name=f"typed{code}", data_type=code, dims=[3])
            name = helper.tensor_dtype_to_field(code)
            if name in ("float_data", "double_data"):
                unit = np.dtype("f4" if name == "float_data" else "f8")
            else:
                unit = values.dtype if values.dtype.kind == "i" else f"u{values.itemsize}"
            getattr(typed, name).extend(np.frombuffer(raw.raw_data, unit).tolist())
            yield typed
    yield TensorProto(name="text", data_type=8, dims=[3], string_data=[b"a", b"", b"\xff"])
    yield TensorProto(name="large", data_type=2, dims=[1024], raw_data=bytes(range(256)) * 4)
    yield TensorProto(name="no data", data_type=1, dims=[0])
    yield TensorProto(name="empty data", data_type=1, dims=[2, 0], raw_data=b"")
    yield TensorProto(name="both", data_type=2, raw_data=b"\1", int32_data=[2], int64_data=[3])
    yield TensorProto(name="too wide", data_type=2, dims=[2], int32_data=[300, -1])
    yield TensorProto(name="future raw", data_type=99, dims=[5], raw_data=b"abc")
    yield TensorProto(name="future typed", data_type=99, dims=[5], int32_data=[1], float_data=[2])
    yield TensorProto(name="no dtype")
    yield TensorProto(name="part", data_type=1, dims=[9], float_data=[1], segment={"end": 1})
    yield TensorProto(
        name="part 2", data_type=8, dims=[9], string_data=[b"a"], segment={"begin": 8}
    )
    located = describe(floats("located"))
    located.data_location = TensorProto.DEFAULT
    located.external_data.add(key="location", value="stale")
    yield located


def sparse(name):
    indices = helper.make_tensor("", TensorProto.INT64, [2], [1, 4])
    return helper.make_sparse_tensor(floats(name), indices, [2, 3])


def types():
    tensor = helper.make_tensor_type_proto(1, ["N", 0, None, -1], ["BATCH", "", "", ""])
    tensor.denotation = "IMAGE"
    yield tensor
    yield helper.make_tensor_type_proto(1, [])
    yield helper.make_tensor_type_proto(0, None)
    yield helper.make_tensor_type_proto(99, [""])
    yield helper.make_sparse_tensor_type_proto(7, [2])
    yield helper.make_optional_type_proto(helper.make_sequence_type_proto(tensor))
    yield helper.make_map_type_proto(8, tensor)
    yield TypeProto(opaque_type={"domain": "com.acme", "name": "Blob"})
    yield TypeProto()
    for kind in ("tensor_type", "sequence_type", "map_type"):
        yield TypeProto(**{kind: {}})


def attributes():
    body = helper.make_graph([helper.make_node("Neg", ["x"], ["b"])], "body", [], [])
    items = [0.1, -(2**63), b"\xc3(", floats("t"), body, sparse("s"), next(types())]
    for index, item in enumerate(items):
        yield helper.make_attribute(f"one{index}", item)
        yield helper.make_attribute(f"two{index}", [item, item], doc_string="about it")
    for kind in AttributeProto.AttributeType.values():
        yield AttributeProto(name=f"reference{kind}", type=kind, ref_attr_name="outer")
        if kind in (0, 1, 2, 3, 6, 7, 8, 9, 10, 12, 14):
            yield AttributeProto(name=f"unset{kind}", type=kind)
    yield helper.make_attribute("whole floats", [1.0, 2.0])
    yield helper.make_attribute("text", ["naïve", ""])
    yield AttributeProto(name="zero", type=AttributeProto.INT, i=0, ref_attr_name="")
    yield AttributeProto(name="untagged", ints=[1, 2])
    yield AttributeProto(name="stray", type=AttributeProto.INT, i=1, f=2, strings=[b"x"])
    yield AttributeProto(name="no parts", type=AttributeProto.SPARSE_TENSOR, sparse_tensor={})
    yield AttributeProto()


def nodes():
    node = helper.make_node("All", ["x", "", "raw1"], ["", "y"], "name", domain="d", overload="o")
    node.attribute.extend(attributes())
    devices = node.device_configurations.add(configuration_id="pair", pipeline_stage=1)
    spec = devices.sharding_spec.add(tensor_name="y", device=[0, 1])
    spec.index_to_device_group_map.add(key=1, value=[0])
    axis = spec.sharded_dim.add(axis=0)
    axis.simple_sharding.add(dim_value=2, num_shards=2)
    axis.simple_sharding.add(dim_param="N")
    yield describe(node)
    yield onnx.NodeProto(op_type="Abs", input=["x"], output=["absent"])
    yield onnx.NodeProto(op_type="Abs", input=["x"], output=["empty"], name="", domain="")
    yield onnx.NodeProto()


def function():
    made = helper.make_function("d", "F", ["x"], ["b"], [], [], ["outer"], overload="o")
    made.node.append(helper.make_node("Neg", ["x"], ["b"]))
    made.attribute_proto.append(helper.make_attribute("alpha", 0.5))
    made.value_info.add(name="b")
    for fields in ({"domain": "", "version": 18}, {"domain": "", "version": 17}, {}):
        made.opset_import.add(**fields)
    return describe(made)


def every_field(unknown=False):
    """With `unknown`, each message also gets fields from a future version of ONNX."""
    values = [{"name": f"v{index}", "type": type_} for index, type_ in enumerate(types())]
    graph = onnx.GraphProto(name="g", node=nodes(), initializer=tensors(), value_info=values)
    describe(graph.input.add(name="x", type=next(types())))
    graph.output.add(name="y")
    graph.sparse_initializer.append(sparse("sparse"))
    annotation = graph.quantization_annotation.add(tensor_name="y")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="raw1")

    model = onnx.ModelProto(ir_version=13, graph=describe(graph), model_version=0, domain="")
    model.producer_name, model.producer_version = "maker", "1"
    model.opset_import.add(version=18)
    model.opset_import.add(domain="d", version=1)
    model.functions.extend([function(), onnx.FunctionProto()])
    model.configuration.add(name="pair", num_devices=2, device=["a", "b"])
    training = model.training_info.add(initialization={"name": "i"}, algorithm={"name": "a"})
    training.initialization_binding.add(key="raw1", value="start")
    training.update_binding.add(key="raw1", value="step")
    describe(model)
    for message in list(messages(model)) if unknown else []:
        message.MergeFromString(b"\xa0\x06\x07\xaa\x06\x02hi")  # fields 100 and 101
    return model
