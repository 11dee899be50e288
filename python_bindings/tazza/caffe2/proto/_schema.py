"""Describes Caffe2's wire format to the protobuf library, so that no protoc is needed."""

from google.protobuf import descriptor_pool
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

# A field is `number name type`, and then `repeated`, `packed` or a default value.
_MESSAGES = {
    "NetDef": """1 name string; 2 op OperatorDef repeated; 3 type string; 4 num_workers int32;
        5 device_option DeviceOption; 6 arg Argument repeated; 7 external_input string repeated;
        8 external_output string repeated; 9 partition_info PartitionInfo repeated""",
    "OperatorDef": """1 input string repeated; 2 output string repeated; 3 name string;
        4 type string; 5 arg Argument repeated; 6 device_option DeviceOption; 7 engine string;
        8 control_input string repeated; 9 is_gradient_op bool; 10 debug_info string;
        11 domain string; 12 op_version int64""",
    "Argument": """1 name string; 2 f float; 3 i int64; 4 s bytes; 5 floats float repeated;
        6 ints int64 repeated; 7 strings bytes repeated; 8 n NetDef; 9 nets NetDef repeated;
        10 t TensorProto; 11 tensors TensorProto repeated; 12 qtensors QTensorProto repeated""",
    "DeviceOption": """1 device_type int32; 2 device_id int32; 3 random_seed uint32;
        4 node_name string; 5 numa_node_id int32; 6 extra_info string repeated""",
    "TensorProto": """1 dims int64 repeated; 2 data_type TensorProto.DataType FLOAT;
        3 float_data float packed; 4 int32_data int32 packed; 5 byte_data bytes;
        6 string_data bytes repeated; 7 name string; 8 device_detail DeviceOption;
        9 double_data double packed; 10 int64_data int64 packed; 11 segment TensorProto.Segment;
        13 raw_data bytes; 15 data_format uint32""",
    "TensorProto.Segment": "1 begin int64; 2 end int64",
    "TensorProtos": "1 protos TensorProto repeated",
    "QTensorProto": """1 dims int64 repeated; 2 precision int32; 3 scale double; 4 bias double;
        5 is_signed bool; 6 data int32 packed; 7 name string;
        8 data_type TensorProto.DataType INT32; 9 scales double repeated;
        10 biases double repeated; 11 axis int32; 12 is_multiparam bool""",
    "PartitionInfo": """1 name string; 2 device_id int32 repeated; 3 extra_info string;
        4 backend_options BackendOptions repeated""",
    "BackendOptions": "1 backend_name string; 2 option MapFieldEntry repeated",
    "MapFieldEntry": "1 key string; 2 val string",
}

_DATA_TYPES = {
    "UNDEFINED": 0,
    "FLOAT": 1,
    "INT32": 2,
    "BYTE": 3,
    "STRING": 4,
    "BOOL": 5,
    "UINT8": 6,
    "INT8": 7,
    "UINT16": 8,
    "INT16": 9,
    "INT64": 10,
    "FLOAT16": 12,
    "DOUBLE": 13,
}


def _describe_field(entry: str) -> FieldDescriptorProto:
    number, name, kind, *rest = entry.split()
    field = FieldDescriptorProto(
        name=name, number=int(number), label=FieldDescriptorProto.LABEL_OPTIONAL
    )
    if kind.islower():
        field.type = getattr(field, f"TYPE_{kind.upper()}")
    else:
        field.type = field.TYPE_MESSAGE if kind in _MESSAGES else field.TYPE_ENUM
        field.type_name = f".caffe2.{kind}"
    if rest in (["repeated"], ["packed"]):
        field.label = field.LABEL_REPEATED
        field.options.packed = rest == ["packed"]
    elif rest:
        field.default_value = rest[0]
    return field


def build_file() -> FileDescriptor:
    file = FileDescriptorProto(name="caffe2/proto/caffe2.proto", package="caffe2", syntax="proto2")
    siblings = {"": file.message_type}
    for path, fields in _MESSAGES.items():
        parent, _, name = path.rpartition(".")
        message = siblings[parent].add(name=name, field=[*map(_describe_field, fields.split(";"))])
        siblings[path] = message.nested_type
        if name == "TensorProto":
            data_types = message.enum_type.add(name="DataType")
            for label, number in _DATA_TYPES.items():
                data_types.value.add(name=label, number=number)
    # In the default pool, these would clash with another library's copy of the messages.
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    descriptor: FileDescriptor = pool.FindFileByName(file.name)
    return descriptor
