"""Hand a large named tuple of arrays around compiled code as one pointer.

Numba would spell out seven words for each array, at every call, which is slow to compile.
Compiled code may only read such a tuple's fields, and not make one.
"""

import zlib
from typing import Any, TypeVar

from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate

C = TypeVar("C", bound=type)


class Reference(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.instance_class.__name__}{zlib.crc32(target.name.encode())}")


def by_reference(cls: C) -> C:
    @extending.typeof_impl.register(cls)  # type: ignore[untyped-decorator]
    def find_type(value: Any, context: Any) -> Reference:
        return Reference(extending.typeof_impl.dispatch(tuple)(value, context))

    return cls


@extending.register_model(Reference)
class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, models: Any, reference: Reference) -> None:
        super().__init__(models, reference, models[reference.target].get_value_type().as_pointer())


@extending.unbox(Reference)  # type: ignore[untyped-decorator]
def _unbox(reference: Reference, value: Any, call: Any) -> Any:
    """The tuple lies on the stack of the kernel's wrapper, into which no kernel is merged."""
    native = call.unbox(reference.target, value)
    pointer = cgutils.alloca_once_value(call.builder, native.value)
    return extending.NativeValue(pointer, native.is_error, native.cleanup)


@extending.infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        return dict(zip(reference.target.fields, reference.target, strict=True)).get(name)


@extending.lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def _read_field(_: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    place = cgutils.gep_inbounds(builder, pointer, 0, reference.target.fields.index(name))
    field = builder.load(place)
    field.set_metadata("invariant.load", builder.module.add_metadata([]))  # so it is read once
    return field
