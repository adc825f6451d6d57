"""The structures of guest/recorder/layout.h and guest/kernel/launch.h that steer a boot."""

from ctypes import LittleEndianStructure as Structure
from ctypes import c_char, c_uint8, c_uint16, c_uint32, c_uint64
from enum import IntEnum

from ringprint.recording.context import MAX_CPUS
from ringprint.recording.layout import Lane

LAYOUT_VERSION = 1
PROGRAM_BASE = 0x400000


class Mode(IntEnum):
    RECORD = 0
    REPLAY = 1
    REPLAY_PARALLEL = 2


class MessageKind(IntEnum):
    PART = 1
    ALIVE = 2
    END = 3
    PANIC = 4
    LIMIT = 5
    STUCK = 6
    REPORT = 7


def fields(type_: type, names: str) -> list[tuple[str, type]]:
    return [(name, type_) for name in names.split()]


class Message(Structure):
    _fields_ = (*fields(c_uint8, "kind cpu"), ("size", c_uint16), ("value", c_uint32))


class Part(Structure):
    _fields_ = fields(c_uint32 * len(Lane), "offset used")


class End(Structure):
    _fields_ = (
        ("elapsed_ns", c_uint64),
        *fields(c_uint32, "stalled perturbed"),
        ("state", c_uint8 * 32),
    )


class Perturbation(Structure):
    _fields_ = (*fields(c_uint32, "kind cpu event lasting"), *fields(c_uint64, "address value"))


class Extent(Structure):
    _fields_ = fields(c_uint64, "offset size")


class Config(Structure):
    _fields_ = (
        *fields(c_uint32, "version mode cpus ring_size serial_transport guest_hash"),
        ("perturbation", Perturbation),
        *fields(Extent * MAX_CPUS, "schedule input"),
    )


class LaunchFile(Structure):
    _fields_ = (*fields(c_uint64, "offset size"), ("name", c_char * 256))


class Launch(Structure):
    _fields_ = (
        ("memory_size", c_uint64),
        ("context", c_uint8 * 24),
        *fields(c_uint64, "seed host_entropy epoch_ns timeout_ns step_limit"),
        *fields(c_uint32, "orders_memory seeded_scheduler seeded_entropy"),
        *fields(c_uint32, "file_count argument_count arguments_size"),
        *fields(c_uint64, "image_size entry main text_start text_end data_start data_end"),
        ("tls_size", c_uint64),
    )
