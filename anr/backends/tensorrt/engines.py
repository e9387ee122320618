"""A model's engines on one GPU, for each batch that slots have asked for."""

from contextlib import ExitStack

from anr.backends.tensorrt import build_process, package, store
from anr.backends.tensorrt.child import BuildRequest
from anr.backends.tensorrt.engine import Engine
from anr.backends.tensorrt.recipe import Recipe, describe_machine
from anr.backends.tensorrt.sections import BatchShape
from anr.errors import BackendError
from anr.gpu.arena import Arena
from anr.gpu.device import Device
from anr.model.load import Model


class Engines:
    """`cleanup` frees them. Use them only under the back end's lock, since the contexts of one
    engine share its run-time cache."""

    def __init__(self, gpu: Device, model: Model, precision: str, cleanup: ExitStack) -> None:
        self.plan = model.plan
        self.package = package.find()
        if precision == "fp32" and self.package.lacks_fp32_products(gpu.capability):
            raise BackendError(
                f"{self.package} has no FP32 matrix product on the {gpu.name}; use the cuda back "
                "end, or ask for the precision fp16"
            )
        self._gpu, self._model, self._precision, self._cleanup = gpu, model, precision, cleanup
        self._machine = describe_machine(self.package, gpu)
        self._loaded: dict[BatchShape, list[Engine]] = {}

    def for_batch(self, batch: BatchShape) -> list[Engine]:
        """The engine of each section, which is loaded or built when it is first asked for."""
        if batch not in self._loaded:
            recipe = Recipe(self._model, batch, self._precision, self._machine)
            self._loaded[batch] = store.obtain(recipe, self._build, self._load)
        return self._loaded[batch]

    def _build(self, recipe: Recipe) -> list[bytes]:
        return build_process.build(BuildRequest(recipe, self.package.name, self._gpu.index))

    def _load(self, recipe: Recipe, serialised: list[bytes]) -> list[Engine]:
        with self._gpu.current(), ExitStack() as undo:
            arena = undo.enter_context(Arena(self._gpu))
            engines = [
                Engine(arena, self.package, recipe, section, data)
                for section, data in zip(recipe.sections, serialised, strict=True)
            ]
            self._cleanup.enter_context(undo.pop_all())
        return engines
