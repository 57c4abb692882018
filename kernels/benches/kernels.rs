//! Times the CPU kernels on one thread. An argument keeps only the cases whose names contain it.
//!
//! Rates count the direct algorithm's operations, so Winograd's can exceed the processor's peak.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use burn::backend::Autodiff;
use burn::prelude::*;
use burn::tensor::Distribution;
use seqdet_kernels::{ConvOptions, Cpu, Epilogue, Filter, Ops, Precision};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Train = Autodiff<Cpu>;

/// Crops of 256×256 in a training batch.
const BATCH: usize = 8;

/// The backbone's convolutions: input side, kernel size, stride, inputs, outputs, and how many in a row.
const BACKBONE: [[usize; 6]; 8] = [
    [256, 6, 4, 3, 48, 1],
    [64, 3, 1, 48, 48, 1],
    [64, 3, 2, 48, 96, 1],
    [32, 3, 1, 96, 96, 5],
    [32, 3, 2, 96, 128, 1],
    [16, 3, 1, 128, 128, 3],
    [16, 3, 2, 128, 128, 1],
    [8, 3, 1, 128, 128, 2],
];

/// Layers of ResNet-50 on 900×900 pixels: side, kernel size, inputs and outputs.
const RESNET: [[usize; 4]; 9] = [
    [224, 1, 64, 256],
    [224, 1, 256, 64],
    [112, 1, 128, 512],
    [112, 3, 128, 128],
    [56, 1, 1024, 256],
    [56, 1, 256, 1024],
    [56, 3, 256, 256],
    [28, 1, 512, 2048],
    [28, 3, 512, 512],
];

fn random<B: Backend, const D: usize>(shape: [usize; D]) -> Tensor<B, D> {
    Tensor::random(shape, Distribution::Uniform(-0.1, 0.1), &Default::default())
}

fn learned<const D: usize>(shape: [usize; D]) -> Tensor<Train, D> {
    random(shape).require_grad()
}

/// Prints the shortest of several runs, since other work on the machine only ever adds time.
fn time<R>(name: &str, multiply_adds: usize, run: impl Fn() -> R) {
    let mut filters = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    if filters.next().is_some_and(|filter| !name.contains(&filter)) {
        return;
    }
    let (start, mut best, mut runs) = (Instant::now(), Duration::MAX, 0);
    while runs < 5 || start.elapsed() < Duration::from_millis(150) {
        let start = Instant::now();
        black_box(run());
        (best, runs) = (best.min(start.elapsed()), runs + 1);
    }
    let seconds = best.as_secs_f64();
    let rate = match multiply_adds {
        0 => String::new(),
        _ => format!("{:7.1} GFLOP/s", 2e-9 * multiply_adds as f64 / seconds),
    };
    println!("{name:44} {:9.3} ms {rate}", 1e3 * seconds);
}

fn convolutions() {
    for [side, kernel_size, stride, inputs, outputs, _] in BACKBONE {
        let name = format!("{kernel_size}x{kernel_size}/{stride} {inputs}->{outputs} at {side}");
        let work = BATCH * (side / stride).pow(2) * kernel_size * kernel_size * inputs * outputs;
        let options = ConvOptions { stride, padding: 1 };
        let (x, weight) = (random([BATCH, side, side, inputs]), learned([kernel_size, kernel_size, inputs, outputs]));
        let (image, filter) = (x.clone().inner(), Filter::new(weight.clone().inner(), Some(random([outputs]))));
        time(&format!("infer conv {name}"), work, || Cpu::conv(image.clone(), &filter, options, Epilogue::Relu));
        let filter = filter.quantized();
        time(&format!("infer conv {name} in i16"), work, || Cpu::conv(image.clone(), &filter, options, Epilogue::Relu));
        let (x, passes) = if inputs > 3 { (x.require_grad(), 3) } else { (x, 2) };
        time(&format!("train conv {name}"), passes * work, || {
            let filter = Filter::new(weight.clone(), None);
            Train::conv(x.clone(), &filter, options, Epilogue::Identity).backward()
        });
    }
    for [side, kernel_size, inputs, outputs] in RESNET {
        let (name, options) = (
            format!("resnet {kernel_size}x{kernel_size} {inputs}->{outputs}"),
            ConvOptions { stride: 1, padding: kernel_size / 2 },
        );
        let (x, weight) = (learned([1, side, side, inputs]), learned([kernel_size, kernel_size, inputs, outputs]));
        let (image, filter) = (x.clone().inner(), Filter::new(weight.clone().inner(), Some(random([outputs]))));
        let epilogue =
            if outputs > inputs { Epilogue::AddRelu(random([1, side, side, outputs])) } else { Epilogue::Relu };
        let work = (side * kernel_size).pow(2) * inputs * outputs;
        time(&format!("infer {name}"), work, || Cpu::conv(image.clone(), &filter, options, epilogue.clone()));
        time(&format!("train {name}"), 3 * work, || {
            Train::conv(x.clone(), &Filter::new(weight.clone(), None), options, Epilogue::Identity).backward()
        });
    }
}

fn backbone() {
    let (mut layers, mut work) = (Vec::new(), 0);
    for [side, kernel_size, stride, inputs, outputs, repeats] in BACKBONE {
        for _ in 0..repeats {
            layers.push((
                learned([kernel_size, kernel_size, inputs, outputs]),
                learned([outputs]),
                learned([outputs]),
                stride,
            ));
            work += 3 * BATCH * (side / stride).pow(2) * kernel_size * kernel_size * inputs * outputs;
        }
    }
    let crops = random([BATCH, 256, 256, 3]);
    time("train backbone, 8 crops", work, || {
        let output = layers.iter().fold(crops.clone(), |x, layer| {
            let (conv_weight, weight, bias, stride) = layer.clone();
            let epilogue = if stride == 1 { Epilogue::ReluAdd(x.clone()) } else { Epilogue::Relu };
            let (filter, options) = (Filter::new(conv_weight, None), ConvOptions { stride, padding: 1 });
            Train::batch_norm(Train::conv(x, &filter, options, Epilogue::Identity), weight, bias, epilogue).output
        });
        output.backward()
    });
    let (x, weight) = (learned([BATCH, 32, 32, 96]), learned([96]));
    time("train batch_norm 96 at 32", 0, || {
        Train::batch_norm(x.clone(), weight.clone(), weight.clone(), Epilogue::Relu).output.backward()
    });
}

/// The rate that the others are to be set against.
fn products() {
    let square = random::<Cpu, 2>([768, 768]);
    time("matrix product 768x768x768", 768 * 768 * 768, || square.clone().matmul(square.clone()));
}

fn decoder() {
    let (rows, width, heads, size, cells) = (900, 96, 4, 113, 8192);
    let (x, weight, bias) = (learned([rows, width]), learned([width, 384]), learned([384]));
    time("train linear 900x96x384", 3 * rows * width * 384, || {
        let filter = Filter::dense(weight.clone(), Some(bias.clone()));
        Train::linear(x.clone(), &filter, Epilogue::Relu).backward()
    });
    for rows in [1, 30] {
        let (x, filter) = (random([rows, width]), Filter::dense(weight.clone().inner(), Some(bias.clone().inner())));
        time(&format!("infer linear {rows}x96x384"), rows * width * 384, || {
            Cpu::linear(x.clone(), &filter, Epilogue::Relu)
        });
    }
    let (weight, scores) = (learned([width]), learned([rows * heads, size]));
    time("train layer_norm 900x96", 0, || Train::layer_norm(x.clone(), weight.clone(), weight.clone()).backward());
    time("train softmax 3600x113", 0, || Train::softmax(scores.clone()).backward());
    let spans: Vec<_> = (0..rows).map(|row| row / 20 * 20..row + 1).collect();
    time("train causal attention 900x20", 0, || {
        Train::attention(x.clone(), x.clone(), x.clone(), heads, &spans, Precision::F32).backward()
    });

    let cell = |query: usize, at: usize| (query / 20 * 170 + at / 11 * 32 + at % 11) % cells;
    let windows: Arc<[u32]> = (0..rows * size).map(|at| cell(at / size, at % size) as u32).collect();
    let (q, weights) = (learned([rows, heads, width]), learned([rows, heads, size]));
    let (memory, work) = (learned([cells, width]), rows * heads * size * width);
    time("infer window_scores", work, || Cpu::window_scores(q.clone().inner(), memory.clone().inner(), &windows));
    time("infer window_mix", work, || Cpu::window_mix(weights.clone().inner(), memory.clone().inner(), &windows));
    time("train window_scores", 3 * work, || Train::window_scores(q.clone(), memory.clone(), &windows).backward());

    let (x, spans) = (random::<Cpu, 2>([1800, 256]), vec![0..1800; 1800]);
    time("infer attention 1800x1800x256", 2 * 1800 * 1800 * 256, || {
        Cpu::attention(x.clone(), x.clone(), x.clone(), 8, &spans, Precision::F32)
    });
    let x = random::<Cpu, 2>([864, 96]);
    time("matmul 96x864x96", 96 * 864 * 96, || Cpu::matmul(x.clone().transpose(), x.clone()));
    let square = random::<Cpu, 2>([96, 96]);
    time("matmul 864x96x96", 96 * 864 * 96, || Cpu::matmul(x.clone(), square.clone()));
}

fn main() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    pool.expect("a thread can be started").install(|| {
        products();
        convolutions();
        backbone();
        decoder();
    });
}
