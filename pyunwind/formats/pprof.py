"""pprof's protocol buffer. It has no times, so it gets one sample for each thread and stack."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from pyunwind.formats.strings import Strings, distinct_known
from pyunwind.tables import Calls, trees
from pyunwind.tables.arrays import Column
from pyunwind.tables.selection import Rows, Selection

# The fields that we write, by number. A name ending in "[]" repeats. A type is a message's name, or else int64.
MESSAGES = {
    "ValueType": {1: "type", 2: "unit"},
    "Label": {1: "key", 2: "str", 3: "num"},
    "Sample": {1: "location_id[]", 2: "value[]", 3: "label[] Label"},
    "Mapping": {1: "id", 5: "filename", 7: "has_functions", 8: "has_filenames", 9: "has_line_numbers"},
    "Line": {1: "function_id", 2: "line"},
    "Location": {1: "id", 2: "mapping_id", 4: "line[] Line"},
    "Function": {1: "id", 2: "name", 4: "filename", 5: "start_line"},
    "Profile": {
        1: "sample_type[] ValueType",
        2: "sample[] Sample",
        3: "mapping[] Mapping",
        4: "location[] Location",
        5: "function[] Function",
        6: "string_table[] string",
        9: "time_nanos",
        10: "duration_nanos",
        11: "period_type ValueType",
        12: "period",
        13: "comment[]",
    },
}
SUMMARY_TYPES = {
    "allocated": "alloc_space",
    "retained": "inuse_space",
    "freed": "freed_space",
    "free-sites": "free_sites",
}


@cache
def profile_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="profile.proto", syntax="proto3")
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, text in fields.items():
            name, _, type_name = text.partition(" ")
            field = message.field.add(name=name.removesuffix("[]"), number=number)
            field.label = field.LABEL_REPEATED if name.endswith("[]") else field.LABEL_OPTIONAL
            field.type = {"": field.TYPE_INT64, "string": field.TYPE_STRING}.get(type_name, field.TYPE_MESSAGE)
            if type_name in MESSAGES:
                field.type_name = f".{type_name}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Profile"))


def whole(weights: Column) -> Column:
    """Values are integers. Rounding the running sum keeps the total."""
    return np.asarray(np.diff(np.rint(np.cumsum(weights)), prepend=0), np.int64)


def add_code(profile: Any, calls: Calls, strings: Strings) -> None:
    """Ids are row numbers plus one. A location is a frame."""
    functions, frames = calls.functions, calls.frames
    mapping, modules = distinct_known(functions.module)
    # pprof takes the first mapping for the program. Ours is nameless, and holds the functions that have no module.
    for index, name in enumerate(strings.number(["", *modules])):
        profile.mapping.add(id=index + 1, filename=name, has_functions=1, has_filenames=1, has_line_numbers=1)
    columns = strings.number(functions.name), strings.number(functions.file), functions.start_line.tolist()
    for index, (name, file, line) in enumerate(zip(*columns, strict=True)):
        profile.function.add(id=index + 1, name=name, filename=file, start_line=line)
    columns = frames.function.tolist(), (mapping[frames.function] + 1).tolist(), frames.line.tolist()
    for index, (function, module, line) in enumerate(zip(*columns, strict=True)):
        profile.location.add(id=index + 1, mapping_id=module + 1).line.add(function_id=function + 1, line=line)


def add_header(profile: Any, selection: Selection, weight: Column, strings: Strings) -> Column:
    """Returns the values of each sample, one for each type."""
    metadata = selection.recording.metadata
    if selection.is_allocations:
        types = {(SUMMARY_TYPES[selection.summary], "bytes"): whole(weight)}
    else:
        types = {("samples", "count"): whole(weight)}
        if metadata.rate:
            profile.period = round(1e9 / metadata.rate)
            profile.period_type.type, profile.period_type.unit = strings.number([metadata.event, "nanoseconds"])
            types[metadata.event, "nanoseconds"] = whole(weight * profile.period)
    for name, unit in map(strings.number, types):
        profile.sample_type.add(type=name, unit=unit)
    profile.time_nanos, profile.duration_nanos = round(metadata.start_time * 1e9), round(metadata.duration * 1e9)
    profile.comment.extend(strings.number(filter(None, [metadata.command, *selection.warnings()])))
    return np.column_stack(list(types.values()))


def sample_batches(selection: Selection, calls: Calls, rows: Rows, values: Column, strings: Strings) -> Iterator[bytes]:
    """Protocol buffers join by concatenation, so the samples need never be in memory all at once."""
    thread_key, tid_key, category_key = strings.number(["thread", "tid", "category"])
    threads, categories = selection.recording.threads, strings.number(selection.recording.categories)
    thread_names = strings.number(thread.name for thread in threads)
    for batch, nodes, ends in trees.paths(calls.stacks.parent, rows.stack):
        part, locations = profile_class()(), (calls.stacks.frame[nodes] + 1).tolist()
        columns = np.append(0, ends[:-1]), ends, values[batch], rows.thread[batch], rows.category[batch]
        for start, end, value, thread, category in zip(*(column.tolist() for column in columns), strict=True):
            label = part.sample.add(location_id=locations[start:end][::-1], value=value).label
            label.add(key=thread_key, str=thread_names[thread])
            label.add(key=tid_key, num=threads[thread].tid)
            label.add(key=category_key, str=categories[category])
        yield part.SerializeToString()


def write(selection: Selection) -> Iterator[bytes]:
    calls, rows = selection.compacted()
    rows = rows.totals_by(rows.thread, rows.stack, rows.category)
    profile, strings = profile_class()(), Strings({"": 0})
    values = add_header(profile, selection, rows.weight, strings)
    add_code(profile, calls, strings)
    yield profile.SerializeToString()
    yield from sample_batches(selection, calls, rows, values, strings)
    yield profile_class()(string_table=list(strings)).SerializeToString()
