"""Bundles of arrays that compiled code reaches through a single pointer.

numba's own `structref` cannot be read without reference counting, which would cost more than the rest
of an event. So a structref only owns the fields, and compiled code borrows them through its address.
Interpreted, the bundle is the Python object itself.
"""

from functools import cache
from typing import Any, ClassVar, get_args

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.experimental import structref
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)

from simulator.engine.jit import compiler


class Pointer(types.Type):
    """The numba type of the `Struct` subclass with this name."""

    def __init__(self, name: str) -> None:
        super().__init__(name)

    @property
    def fields(self) -> dict[str, Any]:
        return compiler.LAYOUTS[self.name]


class Struct:
    """Declare each field as `Annotated[python type, numba type]`; call `seal` after replacing one."""

    _fields: ClassVar[dict[str, Any]]
    handle: Any  # what the loop's functions take in place of this object

    def __init_subclass__(cls) -> None:
        cls._fields = {name: get_args(hint)[1] for name, hint in cls.__annotations__.items()}
        compiler.LAYOUTS[cls.__name__] = cls._fields

    def __post_init__(self) -> None:
        self.seal()

    @classmethod
    def compile_ahead(cls) -> None:
        _packer(cls.__name__)

    def seal(self) -> None:
        if numba.config.DISABLE_JIT:
            self.handle = self
        else:
            self._owner = _packer(type(self).__name__)(tuple(getattr(self, name) for name in self._fields))
            self.handle = self._owner._meminfo.data


class _Owner:
    """Compiled, `_Owner(fields)` makes the structref that keeps a struct's fields alive."""

    def __init__(self, fields: tuple[Any, ...]) -> None: ...


@structref.register
class _OwnerType(types.StructRef):
    pass


structref.define_constructor(_Owner, _OwnerType, ["fields"])
structref.define_boxing(_OwnerType, structref.StructRefProxy)
register_model(Pointer)(models.OpaqueModel)


def _pack(fields: tuple[Any, ...]) -> _Owner:
    return _Owner(fields)


def _layout(name: str) -> Any:
    return types.Tuple(list(compiler.LAYOUTS[name].values()))


@cache
def packer(layout: Any) -> Any:
    """A function from a tuple of this numba type to the object that owns a copy of it."""
    signature = _OwnerType([("fields", layout)])(layout)
    return compiler.build({_pack: signature}, "the engine", allocates=True)[0].call


@cache
def _packer(name: str) -> Any:
    return packer(_layout(name))


def pointer_cast(pointer: Pointer) -> Any:
    """A function from a struct's handle, as kept in an array of integers, to the struct."""

    @compiler.native
    def cast(handle: Any) -> Any:
        return handle

    @type_callable(cast)
    def type_cast(_: Any) -> Any:
        return lambda handle: pointer

    @lower_builtin(cast, types.Integer)
    def lower_cast(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return cast


@unbox(Pointer)
def _unbox(_: Pointer, address: Any, unboxer: Any) -> NativeValue:
    return NativeValue(unboxer.pyapi.long_as_voidptr(address))


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = Pointer

    def generic_resolve(self, pointer: Pointer, name: str) -> Any:
        return pointer.fields.get(name)


@lower_getattr_generic(Pointer)
def _read_field(context: Any, builder: Any, pointer: Pointer, address: Any, name: str) -> Any:
    fields = builder.bitcast(address, context.get_data_type(_layout(pointer.name)).as_pointer())
    field = cgutils.gep_inbounds(builder, fields, 0, list(pointer.fields).index(name))
    kind = pointer.fields[name]
    data = _load_constant(builder, field, context.get_data_type(kind))
    value = context.data_model_manager[kind].from_data(builder, data)
    return imputils.impl_ret_borrowed(context, builder, kind, value)


def _load_constant(builder: Any, address: Any, kind: Any) -> Any:
    """Fields change only between calls. Saying so lets LLVM keep them in registers across stores."""
    if not isinstance(kind, ir.Aggregate):
        word = builder.load(address)
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        return word
    value = kind(ir.Undefined)
    for index, part in enumerate(kind.elements):
        loaded = _load_constant(builder, cgutils.gep_inbounds(builder, address, 0, index), part)
        value = builder.insert_value(value, loaded, index)
    return value
