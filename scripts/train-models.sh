#!/usr/bin/env bash
# Trains the shipped models from nothing, and puts them in tasks/models. Run it again to resume after a stop.
#
#   scripts/train-models.sh DATA [RUNS]
#
# DATA holds totaltext/train, icdar2015/train, icdar2003/train, sroie/train, wordart, iiit5k, cocotext and VOC2007.
# The fonts and the corpora come from scripts/install-fonts.sh, with its default directories.
# It needs a Python with Pillow, PyYAML, safetensors, torch, torchvision, timm and transformers.
# With GPU_MINUTES set, PyTorch instead trains each model on one GPU for that long, starting from the one in tasks/models.
# The shipped text model has the stages of both: those without GPU_MINUTES, and then 21 minutes on an H100.
set -euo pipefail

data=$(realpath "${1:?name the data directory}")
runs=$(realpath -m "${2:-runs}")
cd "$(dirname "$0")/.."
cargo build --release
seqdet=target/release/seqdet
fonts=/usr/local/share/fonts/seqdet

voc=$data/VOC2007
mkdir -p "$runs/backgrounds" "$runs/labels"
tr -d '\r' <"$voc/ImageSets/Main/train.txt" | while read -r name; do
    ln -sf "$voc/JPEGImages/$name.jpg" "$runs/backgrounds/"
done

# split_labels NAME PATH N: every Nth image calibrates the scores, and the others are trained on.
split_labels() {
    $seqdet inspect "$data/$2" --format jsonl |
        awk -v interval="$3" -v stem="$runs/labels/$1" '{ print > (stem (NR % interval ? "" : "-calibration") ".jsonl") }'
}
for name in totaltext icdar2015 icdar2003; do split_labels $name $name/train 18; done
split_labels sroie sroie/train/labels.jsonl 16
for name in wordart iiit5k; do split_labels $name $name 60; done
scripts/confusables.py "$runs/confusables" corpus/words-english.txt \
    $fonts/fonts-dejavu-core/DejaVu{Sans,Serif,SansMono,SansMono-Bold}.ttf $fonts/fonts-go/Go-Mono.ttf \
    $fonts/fonts-liberation2/Liberation{Mono-Bold,Mono-Regular,Sans-Regular}.ttf $fonts/*/Inconsolata.otf \
    $fonts/*/{FantasqueSansMono,LeagueMono,Hack,JetBrainsMono,IBMPlexMono,FiraMono,SourceCodePro}-Regular.?tf

scripts=
for entry in cyrillic:0.05 greek:0.012 chinese:0.005 japanese:0.003 korean:0.002 arabic:0.004 hebrew:0.002 \
    thai:0.002 devanagari:0.002; do
    directory=writing-systems/${entry%:*}
    [ -d "$directory/fonts" ] && script_fonts=$directory/fonts || script_fonts=writing-systems/chinese/fonts
    scripts+="{share: ${entry#*:}, corpus: [$directory/corpus.txt], fonts: [$fonts, $script_fonts]},"
done
text=(--task spts --config text --val "$runs/labels/totaltext-calibration.jsonl" --set "synth.fonts=[$fonts]"
    --set 'synth.corpus=[corpus]' --set "synth.backgrounds=['$runs/backgrounds']")
photographs=(--data "$runs"/labels/{totaltext,icdar2015,icdar2003}.jsonl)
more_sets=("$runs"/labels/{wordart,iiit5k,sroie}.jsonl "$data/cocotext")
all_text=("${photographs[@]}" "${more_sets[@]}" "$runs/confusables" --set "synth.scripts=[$scripts]")

# train_text_stage NUMBER STEPS LEARNING_RATE FLAG...: continues from `text_model`, if set, and sets it to the result.
train_text_stage() {
    $seqdet train --resume "${text[@]}" --out "$runs/text$1" --seed "$1" --set "steps=$2" \
        --set "optimiser.learning_rate=$3" ${text_model:+--init "$text_model"} "${@:4}"
    text_model=$runs/text$1/model.safetensors
}

# create_pipes DIRECTORY: a named pipe for each core but one, listed in `pipes`.
create_pipes() {
    mkdir -p "$1"
    mapfile -t pipes < <(seq -f "$1/pipe%g" "$(nproc --ignore=1)")
    rm -f "${pipes[@]}" && mkfifo "${pipes[@]}"
}

if [ -n "${GPU_MINUTES:-}" ]; then
    create_pipes "$runs/text"
    $seqdet train "${text[@]}" "${all_text[@]}" --data-weights "10,4.5,1.5,4.5,1.2,3.5,2.5,1.2" --set synthetic=0.75 \
        --set rectified=0.25 --set cache_megabytes=20000 --set synth.background_cache_mb=2000 \
        --init tasks/models/text.safetensors --out "$runs/text" --export-crops "${pipes[@]}" &
    scripts/gpu/train.py --pipes "${pipes[@]}" --recipes configs/text-large.yaml configs/text.yaml \
        --{teacher,student}-init=tasks/models/text.safetensors --out "$runs/text" --minutes "$GPU_MINUTES"
    text_model=$runs/text/text.safetensors
else
    text_model=
    latin=(--set "alphabet=''" "${photographs[@]}")
    train_text_stage 1 30000 0.003 "${latin[@]}" --set synthetic=0.7 --set batch=9 --set 'architecture={layout: anchored}'
    if [ ! -e "$runs/text1/deeper.safetensors" ]; then
        scripts/deepen_model.py "$text_model" configs/text.yaml --out "$runs/text1/deeper.safetensors"
    fi
    text_model=$runs/text1/deeper.safetensors
    train_text_stage 2 22600 0.002 "${latin[@]}" --set synthetic=0.6875
    train_text_stage 3 16200 0.0015 "${latin[@]}" --set synthetic=0.6875
    train_text_stage 4 3026 0.001 "${latin[@]}" "${more_sets[@]}" --set synthetic=0.56
    train_text_stage 5 4800 0.001 "${all_text[@]}" --data-weights "14,5,2,4.5,1,3.5,1,2.2"
fi
$seqdet synth --out "$runs/scenes" --count 80 --width 384 --height 384 --fonts $fonts --corpus corpus
$seqdet calibrate --model "$text_model" --out "$runs/text.safetensors" \
    --data "$runs"/labels/{totaltext,icdar2015,icdar2003,wordart,iiit5k}-calibration.jsonl "$runs/scenes" \
    --extra-data "$runs/labels/sroie-calibration.jsonl"
cp "$runs/text.safetensors" tasks/models/

split_labels voc VOC2007/ImageSets/Main/train.txt 16
if [ ! -s "$runs/labels/coco.jsonl" ]; then
    scripts/label_objects.py "$data"/cocotext/images/*.jpg >"$runs/labels/coco.partial"
    mv "$runs"/labels/coco.{partial,jsonl}
fi
objects=(--task voc-point --config objects --val "$runs/labels/voc-calibration.jsonl" --data "$runs"/labels/{voc,coco}.jsonl
    --set 'also_tasks=[voc-box]' --set use_shapes=true --set mirror=true --set scale=keep)
if [ -n "${GPU_MINUTES:-}" ]; then
    create_pipes "$runs/objects"
    $seqdet train "${objects[@]}" --out "$runs/objects" --data-weights 3,2 --export-crops "${pipes[@]}" &
    scripts/gpu/train_objects.py --pipes "${pipes[@]}" --recipes configs/objects.yaml \
        --init tasks/models/objects.safetensors --out "$runs/objects" --minutes "$GPU_MINUTES"
    $seqdet calibrate --model "$runs/objects/objects.safetensors" --out "$runs/objects.safetensors" \
        --data "$runs/labels/voc-calibration.jsonl"
else
    $seqdet train --resume "${objects[@]}" --out "$runs/objects" --data-weights 3,2 --set steps=5600
    $seqdet train --resume --task voc-point --config objects-large --out "$runs/teacher" --data "$voc/ImageSets/Main/train.txt"
    $seqdet train --resume "${objects[@]}" --out "$runs/distilled" --data-weights 5,4 --set steps=5500 --seed 5 \
        --init "$runs/objects/model.safetensors" --set "teacher=$runs/teacher/model.safetensors" --set optimiser.trunk_rate=0.1
    scripts/average_models.py "$runs"/{objects,distilled}/model.safetensors --later-fraction 0.65 --out "$runs/objects.safetensors"
fi
cp "$runs/objects.safetensors" tasks/models/
