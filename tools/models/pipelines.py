"""Export trained models, with the answers of sentence-transformers and transformers: pipelines.py FOLDER [TASK...].

FOLDER/NAME/expected.json holds a case, which pipeline/trained_test.go runs when $ORTGO_PIPELINE_MODELS names FOLDER.
A setting that no small trained model has is tried on another's network, in both implementations.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import sentence_transformers as st
import torch
import transformers
from huggingface_hub import hf_hub_download, snapshot_download
from PIL import Image
from sentence_transformers.sentence_transformer import modules
from sklearn.datasets import load_sample_images

from tools.models.trained.export import export

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "The cat sat on the mat.",
    "",
    "  spaces around, a\ttab and a\nnew line  ",
    "What a dreadful film: I want my two hours back!",
    "Der Bär läuft über die Straße, naïve café.",
    "猫がマットの上に座っている。Кошка сидит на коврике. القطة على السجادة",
    "Emoji 👩‍👩‍👧 and a soft\u00adhyphen [SEP] too",
    "A wonderful, moving story.",
    " ".join(f"Sentence {i} tells of the weather in a harbour town." for i in range(60)),
]
NAMES = [
    "My name is Wolfgang Amadeus and I live in Berlin, not in New York City.",
    "Zoë Müller-Lüdenscheidt left São Paulo 🙂 for Hugging Face, Inc. and the Łódź office of Xylotron.",
    "nothing here",
    "",
    "Angela Merkel Emmanuel Macron met at the United Nations; the Frenchman spoke German.",
]


def write_case(folder: Path, task: str, **case: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "expected.json").write_text(json.dumps({"task": task, **case}, default=lambda array: array.tolist()))


def export_text(network: Any, tokenizer: Any, folder: Path, output: str) -> None:
    example = dict(tokenizer(["a b c d", "e"], padding=True, return_tensors="np"))
    if not hasattr(network.config, "type_vocab_size"):
        example.pop("token_type_ids", None)
    network.set_attn_implementation("eager")
    axes = {name: {0: "batch", 1: "sequence"} for name in example}
    (folder / "onnx").mkdir(parents=True, exist_ok=True)

    def forward(*inputs: Any) -> Any:
        return network(**dict(zip(example, inputs, strict=True)))[output]

    export("torchscript", network, forward, example, axes, [output], folder / "onnx/model.onnx")


def copy_configuration(repository: str, folder: Path) -> None:
    """Copy the files as they were published, which is in older forms than saving them would give."""
    source = snapshot_download(repository, allow_patterns="*.json")
    shutil.copytree(
        source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.safetensors", "*.bin", "*.model", "onnx")
    )


def embeddings(root: Path) -> None:
    model = st.SentenceTransformer(MINILM, device="cpu")
    write_case(root / "minilm", "embed", model="hf:Xenova/all-MiniLM-L6-v2", texts=TEXTS, vectors=model.encode(TEXTS))

    torch.manual_seed(0)
    every_pooling = modules.Pooling(384, modules.Pooling.POOLING_MODES, include_prompt=False)
    layers = [
        modules.Dense(6 * 384, 96),
        modules.Dense(96, 32, False, torch.nn.GELU(), use_residual=True),
        modules.Normalize(),
    ]
    prompts = {"query": "Find this for me: "}
    layered = st.SentenceTransformer(
        modules=[model[0], every_pooling, *layers], prompts=prompts, default_prompt_name="query", device="cpu"
    )
    layered.save(str(root / "layers"), create_model_card=False)
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), root / "layers")
    write_case(root / "layers", "embed", texts=TEXTS, vectors=layered.encode(TEXTS))

    for name, repository, prompt in (
        ("e5", "intfloat/e5-small-v2", "query: "),
        ("multilingual", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", None),
    ):
        model = st.SentenceTransformer(repository, device="cpu")
        copy_configuration(repository, root / name)
        write_case(root / name, "embed", texts=TEXTS, prompt=prompt, vectors=model.encode(TEXTS, prompt=prompt))
        export_text(model[0].auto_model, model.tokenizer, root / name, "last_hidden_state")


def reranking(root: Path) -> None:
    repository, query = "cross-encoder/ms-marco-MiniLM-L6-v2", "Where does the cat sit?"
    model = st.CrossEncoder(repository, device="cpu")
    copy_configuration(repository, root / "reranker")
    write_case(
        root / "reranker", "rerank", query=query, texts=TEXTS, scores=model.predict([(query, text) for text in TEXTS])
    )
    export_text(model.model, model.tokenizer, root / "reranker", "logits")


def text_pipeline(task: str, repository: str, folder: Path) -> Any:
    pipeline = transformers.pipeline(task, repository, device="cpu")
    copy_configuration(repository, folder)
    pipeline.tokenizer.save_pretrained(folder)  # these repositories have no tokenizer.json
    export_text(pipeline.model, pipeline.tokenizer, folder, "logits")
    return pipeline


def sentiment(root: Path) -> None:
    classify = text_pipeline(
        "text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", root / "sentiment"
    )
    write_case(root / "sentiment", "classify", texts=TEXTS, answers=[classify(TEXTS, top_k=None, truncation=True)])


def entities(root: Path) -> None:
    recognize = text_pipeline("token-classification", "dslim/bert-base-NER", root / "entities")

    def in_bytes(text: str, entity: dict[str, Any]) -> dict[str, Any]:
        start, end = (len(text[: entity[side]].encode()) for side in ("start", "end"))
        return {"label": entity["entity_group"], "score": entity["score"], "place": [start, end]}

    answers = [
        [[in_bytes(text, entity) for entity in recognize(text, aggregation_strategy=strategy)] for text in NAMES]
        for strategy in ("first", "average", "max", "simple")
    ]
    write_case(root / "entities", "entities", texts=NAMES, answers=answers)


def photos(root: Path) -> dict[str, Image.Image]:
    temple, flower = (Image.fromarray(pixels) for pixels in load_sample_images().images)
    images = {
        "temple.png": temple,
        "flower.png": flower.crop((200, 0, 491, 427)),
        "strip.png": temple.crop((0, 200, 640, 351)).convert("L"),
    }
    root.mkdir(parents=True, exist_ok=True)
    for name, image in images.items():
        image.save(root / name)
    return images


def export_vision(network: Any, folder: Path, outputs: list[str]) -> None:
    def forward(pixels: Any) -> Any:
        result = network(pixel_values=pixels)
        return tuple(result[name] for name in outputs)

    example = {"pixel_values": torch.zeros(2, 3, 224, 256).numpy()}
    export(
        "torchscript",
        network,
        forward,
        example,
        {"pixel_values": {0: "batch", 2: "height", 3: "width"}},
        outputs,
        folder / "model.onnx",
    )


def vary(original: Path, folder: Path, file: str, changed: dict[str, Any]) -> None:
    """Make a folder with the original's network, and one of its configuration files replaced."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(original, folder, ignore=shutil.ignore_patterns("*.onnx"))
    (folder / "model.onnx").hardlink_to(original / "model.onnx")
    (folder / file).write_text(json.dumps(changed))


def processor_of(folder: Path) -> Any:
    """ortgo resizes as Pillow does. The default backend, torchvision, rounds some pixels otherwise."""
    return transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")


def images(root: Path) -> None:
    repository, original, shown = "microsoft/resnet-18", root / "resnet", photos(root)
    network = transformers.AutoModelForImageClassification.from_pretrained(repository)
    copy_configuration(repository, original)
    export_vision(network, original, ["logits"])
    small = {"size": {"shortest_edge": 200, "longest_edge": 333}}
    variants: list[tuple[str, dict[str, Any]]] = [
        *(
            (kind, {})
            for kind in (
                "ViT",
                "DeiT",
                "Beit",
                "ConvNext",
                "CLIP",
                "Bit",
                "Siglip",
                "MobileNetV1",
                "MobileNetV2",
                "RTDetr",
            )
        ),
        *((kind, small) for kind in ("Detr", "Yolos", "ConditionalDetr", "DeformableDetr")),
        ("ViT", {"size": 192, "image_mean": 0.4, "image_std": 0.3}),
        ("CLIP", {"size": 240, "crop_size": 201}),
        ("Detr", {"size": 200, "max_size": 300}),
        ("Detr", {"size": {"max_height": 200, "max_width": 250}}),
        ("ViT", {"do_resize": False, "rescale_factor": 0.003}),
    ]
    folders = [original]
    for i, (kind, settings) in enumerate(variants):
        folders.append(root / f"resnet-{i}-{kind}")
        vary(
            original,
            folders[-1],
            "preprocessor_config.json",
            {"image_processor_type": f"{kind}ImageProcessor", **settings},
        )
    for folder in folders:
        classify = transformers.pipeline(
            "image-classification", network, image_processor=processor_of(folder), device="cpu"
        )
        write_case(folder, "images", images=[*shown], answers=[classify([*shown.values()], top_k=3)])


def objects(root: Path) -> None:
    repository, original, shown = "facebook/detr-resnet-50", root / "detr", dict([*photos(root).items()][:2])
    network = transformers.AutoModelForObjectDetection.from_pretrained(repository, attn_implementation="eager")
    copy_configuration(repository, original)
    export_vision(network, original, ["logits", "pred_boxes"])
    with torch.no_grad():
        outputs = [network(**processor_of(original)(image, return_tensors="pt")) for image in shown.values()]

    def write(folder: Path, processor: Any, threshold: float) -> None:
        answers = []
        for image, output in zip(shown.values(), outputs, strict=True):
            found = processor.post_process_object_detection(output, threshold, [image.size[::-1]])[0]
            rows = sorted(
                zip(*(found[key].tolist() for key in ("scores", "labels", "boxes")), strict=True), reverse=True
            )
            answers.append(
                [
                    {"label": network.config.id2label.get(k, f"LABEL_{k}"), "score": score, "place": box}
                    for score, k, box in rows
                ]
            )
        write_case(folder, "objects", images=[*shown], threshold=threshold, answers=[answers])

    write(original, processor_of(original), 0.05)
    config = json.loads((original / "config.json").read_text())
    vary(original, root / "detr-sigmoid", "config.json", config | {"model_type": "rt_detr"})
    write(root / "detr-sigmoid", transformers.RTDetrImageProcessor(), 0.5)


def main() -> None:
    tasks = {task.__name__: task for task in (embeddings, reranking, sentiment, entities, images, objects)}
    transformers.logging.set_verbosity_error()
    for name in sys.argv[2:] or tasks:
        tasks[name](Path(sys.argv[1]))


if __name__ == "__main__":
    main()
