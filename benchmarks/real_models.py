"""Small models from diffusers, transformers and torchvision, with random weights. Nothing is downloaded.

    python benchmarks/real_models.py DEVICE FILE

It runs each model in FP32 and in its usual 16-bit type, and saves in FILE their results and the pairs of
operator and type that they called. operator_gate.py compares these with the gate's and the CPU's.
"""

import sys
import zlib
from functools import partial

import diffusers
import torch
import torchvision
import transformers

from relbot.verify.probe.comparer import Comparer
from relbot.verify.probe.comparison import use_full_precision

WIDTHS = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4}


def noise(device, dtype, *shape):
    """Drawn on the CPU, so that every device gets the same."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(device, dtype)


def words(device, *shape):
    return torch.randint(3, 1000, shape, generator=torch.Generator().manual_seed(0)).to(device)


def stable_diffusion(device, dtype):
    encoder = transformers.CLIPTextModel(transformers.CLIPTextConfig(**WIDTHS))
    unet = diffusers.UNet2DConditionModel(
        block_out_channels=(32, 64),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=128,
    )
    vae = diffusers.AutoencoderKL(
        block_out_channels=(32, 64),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
    )
    encoder, unet, vae = (part.to(device, dtype).eval() for part in (encoder, unet, vae))
    scheduler = diffusers.EulerDiscreteScheduler(beta_end=0.012, beta_schedule="scaled_linear")
    scheduler.set_timesteps(3, device)

    @torch.no_grad()
    def run():
        text, latents = encoder(words(device, 2, 77))[0], noise(device, dtype, 1, 4, 32, 32)
        latents = latents * scheduler.init_noise_sigma
        for step in scheduler.timesteps:
            plain, guided = unet(scheduler.scale_model_input(torch.cat([latents] * 2), step), step, text)[0]
            latents = scheduler.step((plain + 2 * (guided - plain))[None], step, latents).prev_sample
        return (vae.decode(latents / vae.config.scaling_factor).sample / 2 + 0.5).clamp(0, 1)

    return run


def flux(device, dtype):
    model = diffusers.FluxTransformer2DModel(
        num_layers=1, num_single_layers=1, num_attention_heads=2, joint_attention_dim=64
    )
    model, draw = model.to(device, dtype).eval(), partial(noise, device, dtype)
    inputs = (draw(1, 256, 64), draw(1, 32, 64), draw(1, 768), torch.tensor([0.5]).to(device, dtype))
    return torch.no_grad()(lambda: model(*inputs, draw(256, 3), draw(32, 3)).sample)


def wan_video(device, dtype):
    model = diffusers.WanTransformer3DModel(num_attention_heads=2, text_dim=64, ffn_dim=256, num_layers=1)
    vae = diffusers.AutoencoderKLWan(base_dim=8, num_res_blocks=1)
    model, vae, draw = model.to(device, dtype).eval(), vae.to(device, dtype), partial(noise, device, dtype)
    inputs = (draw(1, 16, 2, 4, 4), torch.tensor([5], device=device), draw(1, 32, 64))
    return torch.no_grad()(lambda: vae.decode(model(*inputs).sample).sample)


def llama():
    config = transformers.LlamaConfig(vocab_size=1000, num_key_value_heads=2, pad_token_id=0, **WIDTHS)
    return transformers.LlamaForCausalLM(config)


def llama_generating(device, dtype):
    model, prompt = llama().to(device, dtype).eval(), words(device, 2, 40)
    mask = (torch.arange(40) >= torch.tensor([[0], [5]])).long().to(device)
    options = {"do_sample": True, "top_k": 50, "top_p": 0.9, "temperature": 0.7, "repetition_penalty": 1.1}
    options |= {"max_new_tokens": 4, "output_logits": True, "return_dict_in_generate": True}
    # Devices draw other random numbers, so only the first word's scores can agree.
    return lambda: model.generate(prompt, attention_mask=mask, **options).logits[0]


def train(model, optimiser, loss_of, device, dtype):
    """Two steps. Returns the first gradients, and the second loss."""
    kind = torch.device(device).type
    scaler, results = torch.amp.GradScaler(kind, init_scale=128, enabled=dtype == torch.float16), []
    for _ in range(2):
        optimiser.zero_grad()
        with torch.autocast(kind, dtype, enabled=dtype != torch.float32):
            loss = loss_of()
        scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        results.append((torch.cat([weight.grad.flatten() for weight in model.parameters()]), loss.detach()))
        scaler.step(optimiser)
        scaler.update()
    return results[0][0], results[1][1]


def llama_fine_tuning(device, dtype):
    model, text = llama().to(device), words(device, 2, 64)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
    return partial(train, model, optimiser, lambda: model(text, labels=text).loss, device, dtype)


def whisper(device, dtype):
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    config = transformers.WhisperConfig(d_model=128, encoder_layers=1, decoder_layers=1, **heads)
    model = transformers.WhisperForConditionalGeneration(config).to(device, dtype).eval()
    extractor, sound = transformers.WhisperFeatureExtractor(), noise("cpu", torch.float32, 48_000).numpy()

    @torch.no_grad()
    def run():
        bands = extractor(sound, sampling_rate=16_000, return_tensors="pt", device=device).input_features
        return model(bands.to(device, dtype), decoder_input_ids=words(device, 1, 4)).logits

    return run


def resnet_training(device, dtype):
    model, images = torchvision.models.resnet18().to(device), noise(device, torch.float32, 8, 3, 64, 64)
    optimiser = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=1e-4)
    loss = torch.nn.CrossEntropyLoss()
    return partial(train, model, optimiser, lambda: loss(model(images), words(device, 8)), device, dtype)


MODELS = {
    stable_diffusion: torch.float16,
    flux: torch.bfloat16,
    wan_video: torch.bfloat16,
    llama_generating: torch.float16,
    llama_fine_tuning: torch.float16,
    whisper: torch.float16,
    resnet_training: torch.float16,
}


class Tracer(Comparer):
    """Lists the calls that compute. Views and allocations do not."""

    def handle(self, call):
        self.report((call.name, call.dtype))
        return call.run()


def main(device, file):
    use_full_precision()
    results, pairs = {}, set()
    for build, narrow in MODELS.items():
        # The CPU's FP32 is the reference for both types.
        for dtype in (torch.float32,) if device == "cpu" else (torch.float32, narrow):
            torch.manual_seed(zlib.crc32(build.__name__.encode()))
            try:
                run = build(device, dtype)
                with Tracer(device, pairs.add):
                    found = run()
                found = [part.cpu().double() for part in (found if isinstance(found, tuple) else [found])]
            except Exception as problem:
                found = f"{type(problem).__name__}: {problem}"
            results[build.__name__, str(dtype).removeprefix("torch.")] = found
    torch.save({"results": results, "pairs": sorted(pairs)}, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
