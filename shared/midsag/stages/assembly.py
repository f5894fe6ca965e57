"""The stages that a model needs."""

from pkgutil import resolve_name

from midsag.models.model import Model
from midsag.stages.fusion import Fusion
from midsag.stages.idle import Idle
from midsag.stages.inversion import Inversion
from midsag.stages.stage import Stage
from midsag.wire.topology import SENSORS, SERVICES


def create_feature_stage(model: Model, modality: str, live: bool = False) -> Stage:
    stage: Stage = resolve_name(SENSORS[model.sensors[modality]].stage)(model.front_ends[modality], model.lookahead)
    stage.is_preview_enabled = live
    return stage


def create_service_stage(model: Model, service_name: str) -> Stage:
    """The stage that a service of the topology table runs live."""
    service = SERVICES[service_name]
    if service.modality is None:
        return Fusion(model)
    if service.modality not in model.sensors:
        return Idle(("video.frame",) if service.role == "features" else (f"features.{service.modality}",))
    if service.role == "features":
        return create_feature_stage(model, service.modality, live=True)
    return create_inversion_stage(model, service.modality)


def create_inversion_stage(model: Model, modality: str) -> Inversion:
    basis, sensor = model.front_ends[modality].basis, model.sensors[modality]
    return Inversion(modality, model.estimators[modality], basis, model.card.channels, (sensor,))


def create_estimating_stages(model: Model) -> list[Stage]:
    """From features to the fused estimate, for files."""
    return [*(create_inversion_stage(model, modality) for modality in model.sensors), Fusion(model, live=False)]


def create_all_stages(model: Model) -> list[Stage]:
    """From sensors to the fused estimate, for files."""
    return [*(create_feature_stage(model, modality) for modality in model.sensors), *create_estimating_stages(model)]
