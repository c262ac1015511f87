//! What ten times the input costs, for each kind of input and each way in which it can be large.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::figure::{Figure, in_turns};
use crate::measure::usage;
use crate::progress::announced;
use crate::table::Table;
use crate::{Outcome, Programs};

/// A program that prints its size.
struct Shape {
    name: &'static str,
    size: usize,
    /// `§` is the size. What stands between `«` and `»` is repeated so often, with `№` counting from 1 and `↓` one less.
    template: &'static str,
}

const fn shape(name: &'static str, size: usize, template: &'static str) -> Shape {
    Shape { name, size, template }
}

const LUA: [Shape; 15] = [
    shape("statements", 100_000, "local n = 0\n«n = n + 1\n»print(n)"),
    shape("constants", 50_000, "local t = {«k№ = 's№',\n»} print(t.k§:sub(2))"),
    shape("functions", 10_000, "«function f№() return № end\n»print(f§())"),
    shape("branches", 50_000, "local n = tonumber '§' if n == 0 then« elseif n == № then print(№)\n»end"),
    shape("labels", 50_000, "local n = 0\n«do goto l№ ::l№:: end n = n + 1\n»print(n)"),
    shape("operands", 100_000, "local n = tonumber '§' print(n« and n»)"),
    shape("loop", 2_000, "local n for i = 1, 3000 do n = i« if n > 0 then n = n + 1 end\n»n = n - i end print(n)"),
    shape("chunks", 5_000, "local n = 0 for i = 1, § do n = n + load((('local t = {k# = 0} for j = 1, 1000 do t = {k# = t.k# + j % #} end return 1'):gsub('#', i)))() end print(n)"),
    shape("objects", 500_000, "local t = {} for i = 1, § do t[i] = {i} end print(#t)"),
    shape("copied", 300_000, "local t = {} for i = 1, § do t[i] = 'a' end for _ = 1, 30 do t = table.move(t, 1, §, 1, {}) end print(#t)"),
    shape("keys", 300_000, "local t, n = {}, 0 for i = 1, § do t['k' .. i] = i end for _ in pairs(t) do n = n + 1 end print(n)"),
    shape("recursion", 19_000, "local function f(n) return n > 0 and 1 + f(n - 1) or 0 end for _ = 1, 30 do f(§) end print(f(§))"),
    shape("coroutines", 50_000, "local t = {} for i = 1, § do t[i] = coroutine.wrap(coroutine.yield) t[i]() end print(#t)"),
    shape("ephemerons", 100_000, "local t, first = setmetatable({}, {__mode = 'k'}), {} local k, n = first, 0
        for _ = 1, § do t[k] = {} k = t[k] end collectgarbage() k = first while t[k] do k, n = t[k], n + 1 end print(n)"),
    shape("finalisers", 200_000, "local n, weak = 0, setmetatable({}, {__mode = 'k'}) local m = {__gc = function() n = n + 1 end}
        local function fill() for i = 1, § do weak[setmetatable({}, m)] = i end end fill() collectgarbage() print(n)"),
];

const SOM: [Shape; 2] = [
    shape("methods", 5_000, "Main = (\n«m№ = ( ^ № )\n»run = ( self m§ println ) )"),
    shape("literal", 200_000, "Main = ( run = ( #(«№ ») length println ) )"),
];

/// Each prints a `+` for each part.
const BRAINFUCK: [Shape; 2] = [
    shape("loops", 100_000, "«++++++[>+++++++<-]>+.[-]<»"),
    shape("nesting", 1_000_000, "++++++[>+++++++<-]>+«[.»[-]«]»"),
];

const TEXT: [Shape; 6] = [
    shape(
        "guards",
        10_000,
        "[i0]\n«i№ = int_add_ovf(i↓, 1)\nguard_no_overflow() [i↓]\n»finish(i§)",
    ),
    shape(
        "live",
        500,
        "[i0]\n«i№ = int_add_ovf(i↓, 1)\nguard_no_overflow() []\n»guard_true(i§) [i0«, i№»]\nfinish(i§)",
    ),
    shape(
        "stores",
        10_000,
        "buffer b = 8000000\nmemory m = i64 scale=8\n[i0]\n«raw_store(@b, №, i↓, descr=m)\ni№ = int_add(i↓, 1)\n»finish(i§)",
    ),
    shape(
        "bridges",
        2_000,
        "[i0]\nguard_true(i0) [i0]\nfinish(0)\n«bridge ↓ [i0]\ni1 = int_add(i0, 1)\nguard_value(i1, §) [i1]\nfinish(i1)\n»",
    ),
    shape(
        "blocks",
        5_000,
        "function [i0]\ngoto b0(i0)\n«block b↓ [i1↓]\ni2↓ = int_add(i1↓, 1)\nbranch(i2↓) b№(i2↓), b§(0)\n»block b§ [i3]\nfinish(i3)",
    ),
    shape(
        "cycles",
        2_000,
        "function [i0]\ngoto b0(i0)\n«block b↓ [i1↓]\ni2↓ = int_add(i1↓, 1)\nbranch(i2↓) b№(i2↓), b↓(i2↓)\n»block b§ [i3]\nfinish(i3)",
    ),
];

struct Reader {
    title: &'static str,
    package: &'static str,
    /// What comes before the file's name, that name, and what comes after.
    arguments: (&'static [&'static str], &'static str, &'static [&'static str]),
    output: &'static str,
    shapes: &'static [Shape],
}

static READERS: [Reader; 4] = [
    Reader {
        title: "Lua",
        package: "holloway-lua",
        arguments: (&[], "main.lua", &[]),
        output: "§\n",
        shapes: &LUA,
    },
    Reader {
        title: "SOM",
        package: "holloway-som",
        arguments: (&[], "Main.som", &[]),
        output: "§\n",
        shapes: &SOM,
    },
    Reader {
        title: "Brainfuck",
        package: "holloway-bf",
        arguments: (&[], "main.b", &[]),
        output: "«+»",
        shapes: &BRAINFUCK,
    },
    Reader {
        title: "Text",
        package: "holloway-cli",
        arguments: (&["run"], "main.trace", &["0"]),
        output: "finish §\n",
        shapes: &TEXT,
    },
];

fn expand(template: &str, size: usize) -> String {
    let template = template.replace('§', &size.to_string());
    let numbered = |part: &str, number: usize| {
        part.replace('№', &number.to_string()).replace('↓', &(number - 1).to_string())
    };
    let parts = template.split(['«', '»']).zip([false, true].into_iter().cycle());
    parts
        .flat_map(|(part, repeats)| {
            (1..=if repeats { size } else { 1 }).map(move |number| numbered(part, number))
        })
        .collect()
}

impl Reader {
    fn measure(&self, binary: &Path, shape: &Shape, runs: usize) -> Outcome<[Figure; 4]> {
        let (folder, (before, file, after)) =
            (TempDir::new().map_err(|error| error.to_string())?, self.arguments);
        let [small, large] = in_turns(runs, &[shape.size, 10 * shape.size], |&size| {
            std::fs::write(folder.path().join(file), expand(shape.template, size))
                .map_err(|error| error.to_string())?;
            let used = usage(
                Command::new(binary).args(before).arg(file).args(after).current_dir(&folder),
            )?;
            if used.output == expand(self.output, size) {
                Ok(used)
            } else {
                Err(format!("{} gave the wrong output", shape.name))
            }
        })?;
        let times = [&small, &large].map(|it| Figure::of(it, |used| 1000.0 * used.cpu_seconds));
        let peaks = [&small, &large].map(|it| Figure::of(it, |used| used.peak_mib));
        Ok([times[1].clone(), &times[1] / &times[0], peaks[1].clone(), &peaks[1] / &peaks[0]])
    }
}

pub fn bench(programs: &Programs, runs: usize) -> Outcome<()> {
    let all =
        READERS.iter().flat_map(|reader| reader.shapes.iter().map(move |shape| (reader, shape)));
    let chosen = programs.choose(all.collect(), |(_, shape)| Some(shape.name))?;
    let mut table =
        Table::new("Input", ["ms", "Time, over a tenth's", "MiB", "Memory, over a tenth's"]);
    for (reader, shape) in announced(chosen, |(_, shape)| shape.name) {
        let row = reader.measure(&programs.guest(reader.package)?, shape, runs)?;
        table.add(&format!("{}: {} {}", reader.title, 10 * shape.size, shape.name), row);
    }
    table.print();
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_template_repeats_and_counts() {
        assert_eq!(super::expand("(«↓-№ »§)«!»", 2), "(0-1 1-2 2)!!");
    }
}
