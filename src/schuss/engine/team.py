"""The training loop, and the threads that share its stages.

One thread leads. For each stage it posts a part in every other's mailbox, does its own part, and
then takes back any part that nobody has started. So a thread that is late, or has no core, is
never waited for, and the result does not depend on who did what.
"""

from typing import Any

import numba
from llvmlite import ir
from numba import types

from schuss.engine import host
from schuss.engine.jit import helper, intrinsic, kernel
from schuss.engine.operations.learning import begin_step, end_step
from schuss.engine.pointers import at, doubles, int64s
from schuss.engine.records import COLUMNS, ONE_PART, PART, ROWS, RUN, STAGE, TASK

# A mailbox holds one of these, or a stage's number plus one. Each has two cache lines to itself.
EMPTY, TAKEN = 0, -1
MAILBOX = 16
# Beside it is the address of the run that its thread assists, or one of these.
RUN_SLOT = 1
NO_RUN, CLOSED = 0, -1
SIGNATURE = (types.int64,) * 3
SPINS = 200  # A thread that has waited this many times starts to yield its core,
PATIENCE = 4000  # and after this many, a few milliseconds, ends if it has no run.


def record_reader(dtype: Any) -> Any:
    """`f(address, index)`: one of an array of records."""
    record = numba.from_dtype(dtype)

    @intrinsic
    def read(typing: Any, address: Any, index: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
            first = builder.inttoptr(arguments[0], context.get_value_type(record))
            return builder.gep(first, [arguments[1]])

        return record(types.int64, types.int64), generate

    return read


run_at, stage_at, task_at, part_at = map(record_reader, (RUN, STAGE, TASK, PART))


@intrinsic
def perform(typing: Any, address: Any, task: Any, run: Any, part: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        operation = ir.FunctionType(ir.VoidType(), [each.type for each in arguments[1:]])
        builder.call(builder.inttoptr(arguments[0], operation.as_pointer()), arguments[1:])

    return types.void(types.int64, task, run, part), generate


@intrinsic
def peek(typing: Any, mailbox: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(arguments[0], "acquire", 8)

    return types.int64(mailbox), generate


@intrinsic
def post(typing: Any, mailbox: Any, message: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.store_atomic(arguments[1], arguments[0], "release", 8)

    return types.void(mailbox, types.int64), generate


@intrinsic
def swap(typing: Any, mailbox: Any, expected: Any, message: Any) -> Any:
    """Post the message if the mailbox holds what is expected, and say whether it did."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(*arguments, "acq_rel", "acquire"), 1)

    return types.boolean(mailbox, types.int64, types.int64), generate


@helper
def rest(waits: int) -> None:
    if waits < SPINS:
        host.pause()
    else:
        host.yield_core()


@helper
def share(total: int, grain: int, index: int, parts: int) -> tuple[int, int]:
    grains = (total + grain - 1) // grain
    first, last = (grains * index + parts - 1) // parts, (grains * (index + 1) + parts - 1) // parts
    return min(total, first * grain), min(total, last * grain)


@helper
def run_part(run: Any, stage: Any, index: int) -> None:
    part = part_at(run.parts, index)
    for number in range(stage.first, stage.last):
        task = task_at(part.tasks, number)
        top, bottom, left, right = 0, task.rows or run.rows, 0, task.width
        if stage.parts > 1:
            if task.split == ROWS:
                top, bottom = share(bottom, task.grain, index, stage.parts)
            elif task.split == COLUMNS:
                left, right = share(right, task.grain, index, stage.parts)
            elif task.split == ONE_PART and task.owner % stage.parts != index:
                continue
        if top < bottom and left < right:
            part.top, part.bottom, part.left, part.right = top, bottom, left, right
            perform(task.operation, task, run, part)
            if run.bad_row >= 0:
                return


@helper
def run_stages(run: Any, first: int, last: int, mailboxes: Any) -> None:
    for number in range(first, last):
        stage = stage_at(run.stages, number)
        for index in range(1, stage.parts):
            post(at(mailboxes, index * MAILBOX), number + 1)
        for index in range(stage.parts):
            mailbox = at(mailboxes, index * MAILBOX)
            if index == 0 or (peek(mailbox) > 0 and swap(mailbox, number + 1, EMPTY)):
                run_part(run, stage, index)
        for index in range(1, stage.parts):
            waits = 0
            while peek(at(mailboxes, index * MAILBOX)) == TAKEN:
                rest(waits)
                waits += 1
        if run.bad_row >= 0:
            return


@kernel
def assist(mailboxes: int, index: int, patience: int) -> None:
    """Do the parts posted in one mailbox, until no run has needed it for `patience` waits."""
    caller_mode = host.float_mode()
    host.set_float_mode(caller_mode | host.FLUSH_DENORMALS)
    mailbox, waits = at(int64s(mailboxes), index * MAILBOX), 0
    while True:
        message = peek(mailbox)
        if message > EMPTY and swap(mailbox, message, TAKEN):
            run = run_at(peek(at(mailbox, RUN_SLOT)), 0)
            run_part(run, stage_at(run.stages, message - 1), index)
            post(mailbox, EMPTY)
            waits = 0
            continue
        employer = peek(at(mailbox, RUN_SLOT))
        if employer == CLOSED or (employer == NO_RUN and waits > patience):
            break
        rest(waits)
        waits += 1
    host.set_float_mode(caller_mode)


@kernel
def lead(run_address: int, mailboxes: int, stop: int) -> None:
    """Go through the rows from `run.position` to at least `stop`, a slice of a batch at a time."""
    caller_mode = host.float_mode()
    host.set_float_mode(caller_mode | host.FLUSH_DENORMALS)
    run = run_at(run_address, 0)
    if run.is_fused:  # Its one task takes the steps itself.
        run.rows, run.chosen = stop - run.position, run.order + 8 * run.position
        run_stages(run, 0, 1, int64s(mailboxes))
    batch = run.position // run.batch_size
    while run.position < stop and run.bad_row < 0:
        batch_start = batch * run.batch_size
        run.batch_rows = min(run.batch_size, run.total - batch_start)
        run.batch_offset = run.position - batch_start
        run.rows = min(run.slice_size, run.batch_rows - run.batch_offset)
        run.chosen = run.order + 8 * run.position
        if run.schedule and run.batch_offset == 0:
            begin_step(run, batch)
        run.penalty = 0
        run_stages(run, 0, run.step_stages, int64s(mailboxes))
        if run.losses:
            total = run.penalty * run.rows
            for i in range(run.rows):
                total += doubles(run.row_losses)[i]
            doubles(run.losses)[batch] += total / run.batch_rows
        run.position += run.rows
        if run.position == batch_start + run.batch_rows and run.bad_row < 0:
            end_step(run, run.position == run.total)
            run_stages(run, run.step_stages, run.all_stages, int64s(mailboxes))
            run.step += 1
            batch += 1
    host.set_float_mode(caller_mode)
