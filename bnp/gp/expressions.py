"""Kernel expressions as text, and their simplest forms."""

import ast
import dataclasses
import operator
from functools import reduce
from typing import Any

import numpy as np

from bnp import registry
from bnp.errors import InputError, unknown
from bnp.gp.algebra import Kernel, On, Product, Sum
from bnp.gp.changepoint import Changepoint
from bnp.gp.kernels import RBF, Constant, OrnsteinUhlenbeck, White

# A product of two of these is one more, whose lengthscale^−power is the sum of theirs.
CLOSED_UNDER_PRODUCTS: dict[type, int] = {RBF: 2, OrnsteinUhlenbeck: 1}

_LONGEST = 20_000


def to_text(kernel: Kernel) -> str:
    """The expression with its parameters, from which `parse` gives the same kernel exactly."""
    if isinstance(kernel, Sum):
        return f"{to_text(kernel.left)} + {_bracketed(kernel.right, Sum)}"
    if isinstance(kernel, Product):
        return f"{_bracketed(kernel.left, Sum)} * {_bracketed(kernel.right, Sum | Product)}"
    inner = kernel.kernel if isinstance(kernel, On) else kernel
    values = {field.name: getattr(inner, field.name) for field in dataclasses.fields(inner)}
    name = type(inner).__name__
    if isinstance(kernel, On):
        name += f"[{kernel.column}]"
    arguments = []
    if isinstance(kernel, Changepoint):
        name += f"[{kernel.column}]" * bool(values.pop("column"))
        arguments = [to_text(values.pop(side)) for side in ("before", "after")]
    arguments += [f"{key}={np.asarray(value).tolist()!r}" for key, value in values.items()]
    return f"{name}({', '.join(arguments)})"


def _bracketed(kernel: Kernel, loose: Any) -> str:
    return f"({to_text(kernel)})" if isinstance(kernel, loose) else to_text(kernel)


def parse(text: str) -> Kernel:
    """The kernel that `text` writes out. Nothing in it is run.

    An example is `Linear + RBF(lengthscale=2) * Changepoint(Cycle[1], 0.5, location=3)`. A name
    is a registered kernel's class, in any letter case; `[1]` picks an input column; a number is a
    constant kernel; and a parameter that is left out takes its default.
    """
    try:
        if len(text) > _LONGEST:
            raise ValueError(f"it is longer than {_LONGEST:,} characters")
        return _kernel(ast.parse(" ".join(text.split()), mode="eval").body)
    except (
        SyntaxError,
        ValueError,
        TypeError,
        OverflowError,
        RecursionError,
        MemoryError,
    ) as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error).rstrip(".")
        raise InputError(f"{text[:200]!r} is not a kernel expression: {reason}.") from None


def _kernel(node: ast.expr) -> Kernel:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return Sum(_kernel(left), _kernel(right))
        case ast.BinOp(left, ast.Mult(), right):
            return Product(_kernel(left), _kernel(right))
        case ast.Constant(int(number) | float(number)):
            return Constant(float(number))
        case ast.Name() | ast.Subscript():
            return _kernel(ast.Call(node, [], []))
        case ast.Call(ast.Name(name)):
            return _called(name, None, node)
        case ast.Call(ast.Subscript(ast.Name(name), ast.Constant(int(column)))):
            return _called(name, column, node)
    raise ValueError(f"{ast.unparse(node)!r} is not a kernel, a sum or a product")


def _called(name: str, column: int | None, call: ast.Call) -> Kernel:
    named: dict[Any, Any] = {word.arg: _literal(word.value) for word in call.keywords}
    if name.casefold() == "changepoint":
        if len(call.args) != 2:
            raise ValueError("Changepoint takes two kernels, and then location= and width=")
        before, after = map(_kernel, call.args)
        return Changepoint(before, after, **named, column=column or 0)
    kernel = kernel_class(name)(*map(_literal, call.args), **named)
    return kernel if column is None else On(kernel, column)


def _literal(node: ast.expr) -> Any:
    try:
        value = ast.literal_eval(node)
        np.array(value, float)
    except (ValueError, TypeError):
        raise ValueError(f"{ast.unparse(node)!r} is not a number or a list of numbers") from None
    return np.array(value, float) if isinstance(value, list | tuple) else value


def kernel_class(name: str) -> type[Kernel]:
    """A registered kernel, by its registered name or that of its class."""

    def plain(spelling: str) -> str:
        return spelling.casefold().replace("-", "").replace("_", "")

    names = registry.kernels.names()
    for registered in names:
        if plain(registered) == plain(name):
            return registry.kernels.get(registered)
    for kind in registry.kernels.working().values():
        if plain(kind.__name__) == plain(name):
            return kind
    raise unknown("kernel", name, names)


def simplify(kernel: Kernel) -> Kernel:
    """An expression with the same value and, where these rules allow, fewer base kernels.

    In a sum, constants merge and so do white noises. In a product, constants become variances,
    RBF kernels merge, as do Ornstein-Uhlenbeck kernels, and noise absorbs whatever is stationary.
    """
    if isinstance(kernel, Changepoint):
        before, after = simplify(kernel.before), simplify(kernel.after)
        return dataclasses.replace(kernel, before=before, after=after)
    if not isinstance(kernel, Sum | Product):
        return kernel
    kind = type(kernel)
    merge, join = (_added, operator.add) if kind is Sum else (_multiplied, operator.mul)
    kept: list[Kernel] = []
    for side in (kernel.left, kernel.right):
        waiting = _operands(simplify(side), kind)
        while waiting:
            operand = waiting.pop(0)
            for position, earlier in enumerate(kept):
                if merged := merge(earlier, operand) or merge(operand, earlier):
                    waiting[:0] = [merged, *kept[position + 1 :]]
                    del kept[position:]
                    break
            else:
                kept.append(operand)
    return reduce(join, kept)


def _operands(kernel: Any, kind: Any) -> list[Kernel]:
    if type(kernel) is not kind:
        return [kernel]
    return _operands(kernel.left, kind) + _operands(kernel.right, kind)


def _added(a: Any, b: Any) -> Kernel | None:
    if type(a) is type(b) and type(a) in (Constant, White):
        return type(a)(a.variance + b.variance)
    return None


def _multiplied(a: Any, b: Any) -> Kernel | None:
    """One kernel for a × b, if `a` can absorb `b`. Only built-in kernels are known well enough."""
    (a, column), (b, other_column) = (
        (k.kernel, k.column) if isinstance(k, On) else (k, None) for k in (a, b)
    )
    if not all(type(k).__module__ == RBF.__module__ and hasattr(k, "variance") for k in (a, b)):
        return None
    changes = {"variance": a.variance * b.variance}
    if type(a) is type(b) and type(a) in CLOSED_UNDER_PRODUCTS and column == other_column:
        power = CLOSED_UNDER_PRODUCTS[type(a)]
        if power == 1 and np.size(a.lengthscale) + np.size(b.lengthscale) > 2:
            return None
        rates = (np.asarray(k.lengthscale, float) ** -power for k in (a, b))
        changes["lengthscale"] = sum(rates) ** (-1 / power)
    elif not (type(b) is Constant or (type(a) is White and b.stationary)):
        return None
    merged = dataclasses.replace(a, **changes)
    return merged if column is None else On(merged, column)
