"""Modules from Transformers and x-transformers, unchanged but for lines that adapt their arguments. All are causal."""

import torch
import transformers
import x_transformers.x_transformers as xt
from torch import nn
from transformers.models.apertus.modeling_apertus import ApertusMLP
from transformers.models.bitnet.modeling_bitnet import BitNetMLP
from transformers.models.bloom.modeling_bloom import BloomMLP
from transformers.models.cohere.modeling_cohere import CohereLayerNorm
from transformers.models.deepseek_v2 import modeling_deepseek_v2 as deepseek
from transformers.models.diffllama import modeling_diffllama as diffllama
from transformers.models.gemma2 import modeling_gemma2 as gemma2
from transformers.models.gemma3n.modeling_gemma3n import Gemma3nTextLaurelBlock, Gemma3nTextMLP
from transformers.models.gpt2.modeling_gpt2 import GPT2MLP, GPT2Attention
from transformers.models.gpt_oss import modeling_gpt_oss as gpt_oss
from transformers.models.lfm2.modeling_lfm2 import Lfm2ShortConv
from transformers.models.llama import modeling_llama as llama
from transformers.models.llama4.modeling_llama4 import Llama4TextMoe
from transformers.models.nemotron.modeling_nemotron import NemotronLayerNorm1P
from transformers.models.phi3.modeling_phi3 import Phi3MLP
from transformers.models.qwen3_next import modeling_qwen3_next as qwen3_next
from transformers.models.rwkv.modeling_rwkv import RwkvFeedForward
from transformers.models.t5.modeling_t5 import T5Attention, T5DenseGatedActDense, T5LayerNorm
from transformers.models.wav2vec2_bert.modeling_wav2vec2_bert import Wav2Vec2BertConvolutionModule

# Each class's name, and its place: ffn, norm, attention or insert.
BLOCKS = {}
IN_CI = ("LlamaFfn", "GemmaNorm", "LlamaSdpa", "Lfm2Convolution", "XGlu")


def block(place):
    def register(kind):
        BLOCKS[kind.__name__] = place
        return kind

    return register


def config(kind, width, heads=2, **settings):
    return getattr(transformers, f"{kind}Config")(hidden_size=width, num_attention_heads=heads, **settings)


def additive(mask):
    return torch.where(mask[:, None], 0.0, torch.finfo(torch.float32).min)


@block("ffn")
class LlamaFfn(llama.LlamaMLP):
    def __init__(self, width, ffn_width):
        super().__init__(config("Llama", width, intermediate_size=ffn_width))


@block("ffn")
class Phi3Ffn(Phi3MLP):
    def __init__(self, width, ffn_width):
        super().__init__(config("Phi3", width, intermediate_size=ffn_width))


@block("ffn")
class Gpt2Ffn(GPT2MLP):
    def __init__(self, width, ffn_width):
        super().__init__(ffn_width, config("GPT2", width, resid_pdrop=0.0))


@block("ffn")
class T5GatedFfn(T5DenseGatedActDense):
    def __init__(self, width, ffn_width):
        super().__init__(config("T5", width, d_ff=ffn_width, dropout_rate=0.0, feed_forward_proj="gated-gelu"))


@block("ffn")
class BloomFfn(BloomMLP):
    """Its GELU is an autograd.Function."""

    def __init__(self, width):
        super().__init__(config("Bloom", width))

    def forward(self, x):
        return super().forward(x, residual=0)


@block("ffn")
class BitNetFfn(BitNetMLP):
    def __init__(self, width, ffn_width):
        super().__init__(config("BitNet", width, intermediate_size=ffn_width))


@block("ffn")
class ApertusFfn(ApertusMLP):
    """xIELU, whose slopes are learned."""

    def __init__(self, width, ffn_width):
        super().__init__(config("Apertus", width, intermediate_size=ffn_width))
        self.float()


@block("ffn")
class Gemma3nSparseFfn(Gemma3nTextMLP):
    def __init__(self, width, ffn_width):
        super().__init__(config("Gemma3nText", width, intermediate_size=ffn_width), layer_idx=0)


@block("ffn")
class RwkvFfn(RwkvFeedForward):
    def __init__(self, width, ffn_width):
        super().__init__(transformers.RwkvConfig(hidden_size=width, intermediate_size=ffn_width))
        nn.init.constant_(self.time_mix_key, 0.6)
        nn.init.constant_(self.time_mix_receptance, 0.3)

    def forward(self, x):
        return super().forward(x)[0]


@block("ffn")
class Llama4Experts(Llama4TextMoe):
    def __init__(self, width, ffn_width):
        super().__init__(config("Llama4Text", width, intermediate_size=ffn_width, num_local_experts=3))
        for weight in self.experts.parameters():
            nn.init.normal_(weight, std=0.02)

    def forward(self, x):
        return super().forward(x)[0].view_as(x)


@block("ffn")
class XGlu(xt.FeedForward):
    def __init__(self, width):
        super().__init__(width, mult=2, glu=True, glu_mult_bias=True, swish=True, post_act_ln=True)

    def forward(self, x):
        return super().forward(x)


@block("ffn")
class XSolu(xt.FeedForward):
    def __init__(self, width):
        super().__init__(width, mult=2, solu=True)

    def forward(self, x):
        return super().forward(x)


@block("ffn")
class XShiftedFfn(xt.ShiftTokens):
    def __init__(self, width):
        super().__init__((0, 1, 2), xt.FeedForward(width, mult=2, relu_squared=True))


@block("norm")
class GemmaNorm(gemma2.Gemma2RMSNorm):
    def __init__(self, width):
        super().__init__(width)


@block("norm")
class T5Norm(T5LayerNorm):
    def __init__(self, width):
        super().__init__(width)


@block("norm")
class CohereNorm(CohereLayerNorm):
    def __init__(self, width):
        super().__init__(width)


@block("norm")
class NemotronNorm(NemotronLayerNorm1P):
    def __init__(self, width):
        super().__init__(width)


@block("norm")
class XScaleNorm(xt.ScaleNorm):
    def __init__(self, width):
        super().__init__(width)


@block("norm")
class XDynamicTanh(xt.DynamicTanh):
    def __init__(self, width):
        super().__init__(width)


@block("norm")
class XDerf(xt.Derf):
    def __init__(self, width):
        super().__init__(width)


class RotaryAttention(nn.Module):
    def __init__(self, attention, rotary, settings):
        super().__init__()
        self.attention = attention(settings, layer_idx=0)
        self.rotary = rotary(settings)

    def forward(self, x, mask, positions):
        return self.attention(x, position_embeddings=self.rotary(x, positions), attention_mask=additive(mask))[0]


def eager(kind, width, heads, **settings):
    defaults = {"num_key_value_heads": heads, "head_dim": width // heads, "attn_implementation": "eager"}
    return config(kind, width, heads, **defaults | settings)


@block("attention")
class LlamaSdpa(RotaryAttention):
    def __init__(self, width, heads):
        settings = eager("Llama", width, heads, num_key_value_heads=1, attn_implementation="sdpa")
        super().__init__(llama.LlamaAttention, llama.LlamaRotaryEmbedding, settings)


@block("attention")
class Gemma2Softcap(RotaryAttention):
    def __init__(self, width, heads):
        settings = eager("Gemma2", width, heads, attn_logit_softcapping=2.0, query_pre_attn_scalar=width // heads)
        super().__init__(gemma2.Gemma2Attention, gemma2.Gemma2RotaryEmbedding, settings)


@block("attention")
class Qwen3NextGated(RotaryAttention):
    def __init__(self, width, heads):
        settings = eager("Qwen3Next", width, heads)
        super().__init__(qwen3_next.Qwen3NextAttention, qwen3_next.Qwen3NextRotaryEmbedding, settings)


@block("attention")
class GptOssSinks(RotaryAttention):
    def __init__(self, width, heads):
        super().__init__(gpt_oss.GptOssAttention, gpt_oss.GptOssRotaryEmbedding, eager("GptOss", width, heads))
        nn.init.normal_(self.attention.sinks, std=0.02)


@block("attention")
class DifferentialAttention(RotaryAttention):
    def __init__(self, width, heads):
        settings = eager("DiffLlama", width, heads)
        super().__init__(diffllama.DiffLlamaAttention, diffllama.DiffLlamaRotaryEmbedding, settings)


@block("attention")
class LatentAttention(RotaryAttention):
    """DeepSeek's, whose rotary positions are complex numbers."""

    def __init__(self, width, heads):
        ranks = {"q_lora_rank": 8, "kv_lora_rank": 8, "qk_nope_head_dim": 4, "qk_rope_head_dim": 4, "v_head_dim": 6}
        settings = eager("DeepseekV2", width, heads, head_dim=4, **ranks)
        super().__init__(deepseek.DeepseekV2Attention, deepseek.DeepseekV2RotaryEmbedding, settings)


@block("attention")
class Gpt2SelfAttention(GPT2Attention):
    def __init__(self, width, heads):
        super().__init__(config("GPT2", width, heads, attn_pdrop=0.0, resid_pdrop=0.0, attn_implementation="eager"))

    def forward(self, x, mask):
        return super().forward(x, attention_mask=additive(mask))[0]


@block("attention")
class T5RelativeAttention(T5Attention):
    def __init__(self, width, heads):
        settings = config("T5", width, heads, d_kv=width // heads, dropout_rate=0.0, is_decoder=True)
        super().__init__(settings, has_relative_attention_bias=True, layer_idx=0)

    def forward(self, x, mask):
        return super().forward(x, mask=additive(mask))[0]


class XAttention(nn.Module):
    def __init__(self, width, heads, **options):
        super().__init__()
        self.attention = xt.Attention(width, dim_head=width // heads, heads=heads, causal=True, **options)

    def forward(self, x, mask):
        return self.attention(x, attn_mask=mask[:, None])


@block("attention")
class XTalkingHeads(XAttention):
    def __init__(self, width, heads):
        super().__init__(width, heads, pre_talking_heads=True, post_talking_heads=True)


@block("attention")
class XGatedValues(XAttention):
    def __init__(self, width, heads):
        super().__init__(width, heads, gate_values=True, qk_norm=True, head_scale=True)


@block("attention")
class XSelective(XAttention):
    def __init__(self, width, heads):
        super().__init__(width, heads, selective=True)


@block("attention")
class XLaser(XAttention):
    def __init__(self, width, heads):
        super().__init__(width, heads, laser=True, swiglu_values=True)


@block("attention")
class Lfm2Convolution(Lfm2ShortConv):
    def __init__(self, width):
        super().__init__(config("Lfm2", width), layer_idx=0)


@block("insert")
class ConformerConvolution(Wav2Vec2BertConvolutionModule):
    def __init__(self, width):
        super().__init__(config("Wav2Vec2Bert", width, conv_depthwise_kernel_size=5, conformer_conv_dropout=0.0))


@block("insert")
class Laurel(Gemma3nTextLaurelBlock):
    def __init__(self, width):
        super().__init__(config("Gemma3nText", width, laurel_rank=4))


@block("insert")
class Qwen3NextGate(qwen3_next.Qwen3NextRMSNormGated):
    def __init__(self, width):
        super().__init__(width)

    def forward(self, x):
        return super().forward(x, gate=x)


@block("insert")
class XGruGate(xt.GRUGating):
    def __init__(self, width):
        super().__init__(width, scale_residual=True)

    def forward(self, x):
        return super().forward(x.tanh(), residual=x)
