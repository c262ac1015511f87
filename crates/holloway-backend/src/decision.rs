//! How a `switch` finds its edge: a little program of tests and tables, the same for every target.
//!
//! Neighbouring cases that lead to the same place become one *run*, and enough runs that lie close
//! together become a table. A few of those are tested in turn, the likeliest first, and more are
//! halved by comparisons until they are few.

/// The most runs or tables that are tested in turn.
const CHAIN: usize = 4;
/// A table is for at least so many runs, since an indirect jump costs as much as a few tests.
const TABLE_RUNS: usize = CHAIN + 1;
/// A table has at most so many entries for each of its runs.
const ENTRIES_PER_RUN: u64 = 8;

/// A position among the edges of the block.
pub type EdgeIndex = u32;

/// Which word of the tested value. Only an integer that is wider than a register has a high one.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Word {
    Low,
    High,
}

/// The numbers from `first` to `last`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Span {
    pub first: i64,
    pub last: i64,
}

impl Span {
    /// One less than the count of its numbers.
    pub fn width(self) -> u64 {
        self.last.abs_diff(self.first)
    }
}

/// What is asked of a word, which is signed.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Question {
    Less(i64),
    Within(Span),
    Outside(Span),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Step {
    /// Goes on after the matching [`Step::Else`] unless the answer is yes.
    If(Word, Question),
    /// No step runs into this.
    Else,
    TakeIf(Word, Question, EdgeIndex),
    Take(EdgeIndex),
    /// Takes one of the entries that follow. The step before has found the low word in their span.
    Table(Span),
    Entry(EdgeIndex),
}

impl Step {
    /// Whether it computes, or has a constant that an instruction may be too short for.
    pub fn needs_temporaries(self) -> bool {
        let (Step::If(_, question) | Step::TakeIf(_, question, _)) = self else { return false };
        match question {
            Question::Less(bound) => i32::try_from(bound).is_err(),
            Question::Within(span) | Question::Outside(span) => {
                span.width() != 0 || i32::try_from(span.first).is_err()
            }
        }
    }
}

/// One case of a switch.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub value: i64,
    pub edge: EdgeIndex,
}

/// Values that one test finds.
struct Group<'a> {
    span: Span,
    /// The likeliest of their edges.
    edge: EdgeIndex,
    action: Action<'a>,
}

#[derive(Clone, Copy)]
enum Action<'a> {
    Take,
    Table(&'a [Case]),
    /// Tells apart these cases, which have the same high word.
    SearchLow(&'a [Case]),
}

/// Appends the steps for some cases, which are in ascending order. Lower edges are likelier.
/// If the value `is_split`, its words have 32 bits.
pub fn decide(steps: &mut Vec<Step>, cases: &[Case], otherwise: EdgeIndex, is_split: bool) {
    let mut planner = Planner { steps, otherwise };
    if !is_split {
        return planner.search(Word::Low, &mut groups(cases));
    }
    let alike = cases.chunk_by(|a, b| a.value >> 32 == b.value >> 32).map(|cases| {
        let high = cases[0].value >> 32;
        Group {
            span: Span { first: high, last: high },
            ..Group::of(cases, Action::SearchLow(cases))
        }
    });
    planner.search(Word::High, &mut alike.collect::<Vec<_>>());
}

impl<'a> Group<'a> {
    fn of(cases: &[Case], action: Action<'a>) -> Self {
        let edge = cases.iter().map(|case| case.edge).min().expect("a group has a case");
        let span = Span { first: cases[0].value, last: cases[cases.len() - 1].value };
        Group { span, edge, action }
    }
}

/// Divides cases into tables, and the runs that are left.
fn groups(mut cases: &[Case]) -> Vec<Group<'_>> {
    let mut groups = Vec::new();
    while let Some(first) = cases.first() {
        let runs = || cases.chunk_by(|a, b| a.edge == b.edge && a.value + 1 == b.value);
        let is_dense = |&(run, count): &(&[Case], u64)| {
            run[run.len() - 1].value.abs_diff(first.value) < ENTRIES_PER_RUN * count
        };
        let (count, length) = (runs().zip(1..).take_while(is_dense))
            .fold((0, 0), |(count, length), (run, _)| (count + 1, length + run.len()));
        let is_table = count >= TABLE_RUNS;
        let length = if is_table { length } else { runs().next().map_or(0, <[Case]>::len) };
        let (taken, rest) = cases.split_at(length);
        groups.push(Group::of(taken, if is_table { Action::Table(taken) } else { Action::Take }));
        cases = rest;
    }
    groups
}

struct Planner<'a> {
    steps: &'a mut Vec<Step>,
    otherwise: EdgeIndex,
}

impl Planner<'_> {
    fn search(&mut self, word: Word, groups: &mut [Group]) {
        if groups.len() <= CHAIN {
            return self.chain(word, groups);
        }
        let (lower, upper) = groups.split_at_mut(groups.len() / 2);
        self.steps.push(Step::If(word, Question::Less(upper[0].span.first)));
        self.search(word, lower);
        self.steps.push(Step::Else);
        self.search(word, upper);
    }

    fn chain(&mut self, word: Word, groups: &mut [Group]) {
        groups.sort_unstable_by_key(|group| group.edge);
        // One more test that is not taken costs the likeliest way less than a jump over it.
        if let [Group { edge: 0, action: Action::Take, .. }, _] = groups {
            groups.swap(0, 1);
        }
        for (index, group) in groups.iter().enumerate() {
            let (is_last, within) = (index + 1 == groups.len(), Question::Within(group.span));
            match group.action {
                // The first edge's block is usually the next, and is better fallen into.
                Action::Take if !is_last || group.edge != 0 => {
                    self.steps.push(Step::TakeIf(word, within, group.edge));
                }
                _ if is_last => {
                    let outside = Question::Outside(group.span);
                    self.steps.push(Step::TakeIf(word, outside, self.otherwise));
                    return self.act(group);
                }
                _ => {
                    self.steps.push(Step::If(word, within));
                    self.act(group);
                    self.steps.push(Step::Else);
                }
            }
        }
        self.steps.push(Step::Take(self.otherwise));
    }

    fn act(&mut self, group: &Group) {
        match group.action {
            Action::Take => self.steps.push(Step::Take(group.edge)),
            Action::Table(cases) => {
                self.steps.push(Step::Table(group.span));
                let (start, entries) = (self.steps.len(), group.span.width() as usize + 1);
                self.steps.resize(start + entries, Step::Entry(self.otherwise));
                for case in cases {
                    let entry = case.value.abs_diff(group.span.first) as usize;
                    self.steps[start + entry] = Step::Entry(case.edge);
                }
            }
            Action::SearchLow(cases) => {
                let low = |case: &Case| Case { value: (case.value as i32).into(), ..*case };
                let mut cases: Vec<Case> = cases.iter().map(low).collect();
                cases.sort_unstable_by_key(|case| case.value);
                self.search(Word::Low, &mut groups(&cases));
            }
        }
    }
}
