"""Converts the model for llama.cpp, and measures it with that project's own programs."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from bench.chat.workload import CHUNK, CHUNKS, STEPS, TEXT, Standing, chat
from bench.cpu.contestants import THREADS

FORMATS = "Q8_0", "Q4_0"
_SECONDS_UNTIL_HUNG = 300


def _run(program: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    command = [str(program), *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=_SECONDS_UNTIL_HUNG
    )
    if done.returncode:
        raise RuntimeError(f"{program} ended with status {done.returncode}: {done.stderr[-500:]}")
    return done


def _add_tokenizer(writer: Any, model: str) -> None:
    import gguf

    tokenizer = json.loads(chat.find(model, "tokenizer.json").read_bytes())
    numbers, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if x in special else gguf.TokenType.NORMAL for x in tokens]
    )
    writer.add_token_merges([x if isinstance(x, str) else " ".join(x) for x in merges])
    writer.add_add_bos_token(False)


def _write_in_float32(model: str, path: Path) -> None:
    import gguf

    config = json.loads(chat.find(model, "config.json").read_bytes())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    _add_tokenizer(writer, model)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, w in chat.read_safetensors(chat.find(model, "model.safetensors")):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # It rotates neighbours, where the checkpoint pairs the two halves of a head.
            w = w.reshape(-1, 2, half, w.shape[1]).swapaxes(1, 2).reshape(w.shape)
        writer.add_tensor(names.get_name(name, [".weight"]), w.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _find_file(programs: Path, model: str, kind: str, folder: Path) -> Path:
    if not (path := folder / f"{kind}.gguf").exists():
        draft = path.with_suffix(".draft")
        if kind == "F32":
            _write_in_float32(model, draft)
        else:
            source = _find_file(programs, model, "F32", folder)
            _run(programs / "llama-quantize", source, draft, kind)
        draft.rename(path)
    return path


def measure(
    programs: Path, model: str, kind: str, folder: Path, prompt_length: int, rounds: int
) -> Standing:
    """`folder` keeps the converted files."""
    common = "-m", _find_file(programs, model, kind, folder), "-t", THREADS

    def find_rate(options: str) -> float:
        options += f" -r {rounds} -o json"
        (row,) = json.loads(_run(programs / "llama-bench", *common, *options.split()).stdout)
        return float(max(row["samples_ts"]))

    (text := folder / "text.txt").write_text(TEXT, "utf-8")
    options = f"-c {CHUNK} --chunks {CHUNKS} --no-escape --no-warmup"
    done = _run(programs / "llama-perplexity", *common, "-f", text, *options.split())
    if not (estimate := re.search(r"PPL = ([\d.]+)", done.stdout + done.stderr)):
        raise RuntimeError(f"llama-perplexity gave no estimate: {done.stderr[-500:]}")
    features = "".join(re.findall(r"system_info: .*CPU :(.*)", done.stdout + done.stderr))
    return Standing(
        find_rate(f"-p 0 -n {STEPS} -d {prompt_length}"),
        prompt_length / find_rate(f"-p {prompt_length} -n 0"),
        float(estimate[1]),
        features=" ".join(re.findall(r"(\w+) = 1", features)),
    )
