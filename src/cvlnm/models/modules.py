"""CVLNM's visual modules (section 3.1), each up to its LeakyReLU."""

from torch import Tensor, nn

from cvlnm.models.decoder import Images
from cvlnm.models.layers import Dropout, LayerNorm, MultiHeadAttention
from cvlnm.models.products import Linear
from cvlnm.settings.model import CvlnmSettings


class ObjectModule(nn.Module):
    """Projects the object features (equation 2)."""

    def __init__(self, settings: CvlnmSettings, feature_width: int) -> None:
        super().__init__()
        self.projection = Linear(feature_width, settings.module_width)

    def forward(self, images: Images) -> Tensor:
        return self.projection(images.objects)


class AttributeModule(nn.Module):
    """Projects the attribute features (equation 4)."""

    def __init__(self, settings: CvlnmSettings, feature_width: int) -> None:
        super().__init__()
        self.own_features = settings.attribute_features
        self.projection = Linear(feature_width, settings.module_width)

    def forward(self, images: Images) -> Tensor:
        return self.projection(images.attributes if self.own_features else images.objects)


class RelationModule(nn.Module):
    """Relates the regions by self-attention and an MLP (equation 5)."""

    def __init__(self, settings: CvlnmSettings, feature_width: int) -> None:
        super().__init__()
        self.attention = MultiHeadAttention(feature_width, settings.relation_heads)
        self.mlp = mlp(feature_width, settings.module_width)

    def forward(self, images: Images) -> Tensor:
        return self.mlp(self.attention.among(images.objects, images.mask))


class TransformerRelationModule(nn.Module):
    """Relates the regions by two Transformer layers, as the released code does for equation 5."""

    def __init__(self, settings: CvlnmSettings, feature_width: int) -> None:
        super().__init__()
        self.projection = Linear(feature_width, settings.module_width)
        self.layers = nn.ModuleList(PreNormLayer(settings) for _ in range(2))
        self.norm = LayerNorm(settings.module_width)

    def forward(self, images: Images) -> Tensor:
        x = self.projection(images.objects)
        for layer in self.layers:
            x = layer(x, images.mask)
        return self.norm(x)


class PreNormLayer(nn.Module):
    def __init__(self, settings: CvlnmSettings) -> None:
        super().__init__()
        width = settings.module_width
        self.dropout = Dropout(settings.dropout)
        self.attention_norm, self.mlp_norm = LayerNorm(width), LayerNorm(width)
        self.attention = MultiHeadAttention(width, settings.relation_heads)
        self.mlp = mlp(width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = x + self.dropout(self.attention.among(self.attention_norm(x), mask))
        return x + self.dropout(self.mlp(self.mlp_norm(x)))


def mlp(width: int, output_width: int) -> nn.Module:
    return nn.Sequential(Linear(width, width), nn.ReLU(), Linear(width, output_width))


def visual_modules(settings: CvlnmSettings, feature_width: int) -> nn.ModuleDict:
    relation = RelationModule if settings.relation == "attention" else TransformerRelationModule
    kinds = {"object": ObjectModule, "attribute": AttributeModule, "relation": relation}
    return nn.ModuleDict(
        (name, kind(settings, feature_width))  # type: ignore[arg-type]
        for name, kind in kinds.items()
        if settings.modules in ("all", name)
    )
