"""The structures of guest/search/protocol.h, which a test holds against its DWARF."""

from ctypes import LittleEndianStructure as Structure
from ctypes import c_char, c_uint8, c_uint16, c_uint32, c_uint64
from enum import IntEnum

from ringprint.engines.rings.protocol import fields

ANY_OUTPUT = NO_STATUS = NO_BOUND = 0xFFFFFFFF


class Goal(IntEnum):
    FIND_FIRST = 0
    FIND_ALL = 1
    SHRINK = 2
    DETOUR = 3


class Report(IntEnum):
    PROGRESS = 0
    FAILURE = 1
    SWITCHES = 2
    NOTES = 3
    SHRUNK = 4
    ROUND = 5
    FIRST_STEPS = 6
    COVERAGE = 7
    PLANNED = 8
    DETOURED = 9


class PlannedSwitch(Structure):
    _fields_ = fields(c_uint64, "turn thread")


class Search(Structure):
    _fields_ = (
        *fields(c_uint64, "first end step_limit"),
        *fields(c_uint32, "goal strategy good_status output_size"),
    )


class Share(Structure):
    _fields_ = (
        *fields(c_uint64, "first_round round_end round_step"),
        *fields(c_uint64, "step_ceiling program_memory is_hurried"),
    )


class Round(Structure):
    _fields_ = fields(c_uint64, "number first step_limit set_up_steps")


class Progress(Structure):
    _fields_ = fields(c_uint64, "schedules steps most_threads")


class Symptom(Structure):
    _fields_ = (*fields(c_uint8, "outcome cause status has_wrong_output"), ("place", c_uint32))


class Failure(Structure):
    _fields_ = (("symptom", Symptom), *fields(c_uint64, "schedule count longest_pass"))


class Coverage(Structure):
    _fields_ = (
        *fields(c_uint64, "schedules repeats steps most_threads step_limit set_up_steps"),
        *fields(c_uint32, "causes gaps gap_pc"),
        *fields(c_uint16, "is_finished has_met_bound"),
    )


class Shrunk(Structure):
    _fields_ = fields(c_uint64, "preemptions_before preemptions notes_left_out")


class Note(Structure):
    _fields_ = (
        *fields(c_uint64, "address value"),
        *fields(c_uint32, "thread pc what"),
        ("kind", c_uint16),
        *fields(c_uint8, "is_access has_value"),
    )


class Detour(Structure):
    _fields_ = (
        ("address", c_uint64),
        *fields(c_uint32, "size writes call other thread own_step"),
        ("is_answer", c_uint64),
    )


class Detoured(Structure):
    _fields_ = fields(c_uint32, "tried passing other other_step")


class Phrase(Structure):
    _fields_ = (*fields(c_uint8, "is_wanted size"), ("text", c_char * 255))


class Phrases(Structure):
    _fields_ = (("count", c_uint8), ("each", Phrase * 64))
