// ONNX's branches, loops, sequences and optional values. They run while shapes are inferred, so loops are unrolled.
#include <stdexcept>

#include "analysis/ops/onnx/joining.h"
#include "analysis/ops/onnx/translator.h"

namespace tidemark::onnx {
namespace {

const Graph& bodyNamed(const Call& c, std::string_view name) {
    for (const auto& body : c.op.bodies) {
        if (body->name == name) return *body;
    }
    refuse("it has no {}", name);
}

Operands runWith(Call& c, const Graph& body, Operands inputs) {
    const Operands captures = c.translator.capturesOf(c.op, body);
    inputs.insert(inputs.end(), captures.begin(), captures.end());
    return c.translator.runBody(body, inputs);
}

/// Products and convolutions, then all operators: what makes a branch the costlier one.
std::pair<int, int> weightOf(const Graph& body) {
    std::pair<int, int> weight{0, body.ops.count()};
    for (const Op& op : body.ops) {
        weight.first += op.type == "MatMul" || op.type == "Gemm" || op.type == "Conv" ? 1 : 0;
        for (const auto& inner : op.bodies) weight.first += weightOf(*inner).first;
    }
    return weight;
}

void runIf(Call& c) {
    const Graph& yes = bodyNamed(c, "then_branch");
    const Graph& no = bodyNamed(c, "else_branch");
    if (!c.x().values) c.translator.assume("Where the model branches on data, the branch with more work is taken.");
    const bool taken = c.x().values ? c.numbers(0).at(0) != 0 : weightOf(yes) >= weightOf(no);
    c.out = runWith(c, taken ? yes : no, {});
}

/// Moves the outputs of one turn: the first ones are carried into the next turn, and the rest pile up.
void collect(std::span<const Operand> outputs, Operands& carried, std::vector<Operands>& piles) {
    if (outputs.size() < carried.size()) throw std::out_of_range("outputs");
    std::copy_n(outputs.begin(), carried.size(), carried.begin());
    piles.resize(outputs.size() - carried.size());
    for (std::size_t i = 0; i < piles.size(); ++i) piles[i].push_back(outputs[carried.size() + i]);
}

void giveCollected(Call& c, Operands carried, const std::vector<Operands>& piles, const Shape& axes = {}) {
    c.out = std::move(carried);
    for (std::size_t i = 0; i < piles.size(); ++i) c.out.push_back(stack(c, piles[i], axes.empty() ? 0 : axes.at(i)));
    while (piles.empty() && c.out.size() < c.op.outputs.size()) c.result({0}, DType::Float32);  // It never ran.
}

void runLoop(Call& c) {
    constexpr std::int64_t mostUncounted = 10000;
    const Graph& body = bodyNamed(c, "body");
    // Exporters write `while` as a loop of as many turns as an integer can count.
    std::optional<std::int64_t> turns;
    if (c.has(0) && c.x(0).values && c.sizes(0).at(0) < INT32_MAX) turns = c.sizes(0).at(0);
    const bool counted = turns.has_value();
    const auto askTurns = [&] { turns = c.translator.ask(c.op.name + ".turns"); };
    if (c.has(0) && !c.x(0).values) askTurns();
    Operand goOn = c.has(1) ? c.x(1) : constant({}, DType::Bool, {1});
    if (!turns && !c.has(1)) askTurns();
    Operands carried(c.in.begin() + std::min<std::size_t>(2, c.in.size()), c.in.end());
    std::vector<Operands> piles;
    for (std::int64_t turn = 0; !turns || turn < *turns; ++turn) {
        if (goOn.values && goOn.values->at(0) == 0) break;
        if (!goOn.values && counted)
            c.translator.assume("A loop that data may end early is taken to run all its turns.");
        if (!turns && turn == mostUncounted) refuse("it has no count of turns, and does not end within {}", turn);
        if (!goOn.values && !turns) {
            askTurns();
            if (turn >= turns) break;
        }
        Operands inputs{constant({}, DType::Int64, {static_cast<double>(turn)}), goOn};
        inputs.insert(inputs.end(), carried.begin(), carried.end());
        const Operands outputs = runWith(c, body, std::move(inputs));
        const Operand& next = outputs.at(0);
        if (c.has(1)) goOn = next;
        collect(std::span(outputs).subspan(1), carried, piles);
    }
    giveCollected(c, std::move(carried), piles);
}

void runScan(Call& c) {
    const std::int64_t states = std::ssize(c.in) - c.integer("num_scan_inputs", 1);
    if (states < 0 || states >= std::ssize(c.in)) throw std::out_of_range("num_scan_inputs");
    const Shape axes = c.integers("scan_input_axes");
    std::vector<Operands> slices;
    for (const Operand& x : std::span(c.in).subspan(states))
        slices.push_back(unbind(c, x, x.axis(axes.empty() ? 0 : axes.at(slices.size()))));
    Operands carried(c.in.begin(), c.in.begin() + states);
    std::vector<Operands> piles;
    for (std::size_t turn = 0; turn < slices.front().size(); ++turn) {
        Operands inputs = carried;
        for (const Operands& each : slices) inputs.push_back(each.at(turn));
        collect(runWith(c, bodyNamed(c, "body"), std::move(inputs)), carried, piles);
    }
    giveCollected(c, std::move(carried), piles, c.integers("scan_output_axes"));
}

const Operands& itemsOf(const Call& c) {
    if (!c.x().items) refuse("the length of the sequence '{}' is not known", c.x().name);
    return *c.x().items;
}

/// A sequence is listed as a vector of its length. Its items own the memory.
void giveSequence(Call& c, Operands items) {
    if (std::ranges::any_of(items, [](const Operand& item) { return item.items != nullptr; }))
        refuse("a sequence cannot hold sequences");
    c.translator.spend(std::ssize(items) / 8);
    Operand& sequence = c.result({std::ssize(items)}, items.empty() ? DType::Float32 : items.front().dtype);
    sequence.items = std::make_shared<const Operands>(std::move(items));
}

/// The position that an input names, or else the last of `places`.
int positionIn(const Call& c, int input, int places) {
    const std::int64_t position = c.has(input) ? c.sizes(input).at(0) : places - 1;
    return axisAmong(position < 0 ? position + std::ssize(itemsOf(c)) : position, places);
}

void runInsert(Call& c) {
    Operands items = itemsOf(c);
    items.insert(items.begin() + positionIn(c, 2, static_cast<int>(items.size()) + 1), c.x(1));
    giveSequence(c, std::move(items));
}

void runErase(Call& c) {
    Operands items = itemsOf(c);
    items.erase(items.begin() + positionIn(c, 1, static_cast<int>(items.size())));
    giveSequence(c, std::move(items));
}

void runSplitToSequence(Call& c) {
    const Operand& x = c.x();
    const int dim = x.axis(c.integer("axis", 0));
    if (!c.has(1) && c.integer("keepdims", 1) == 0) return giveSequence(c, unbind(c, x, dim));
    Shape sizes = c.has(1) ? c.sizes(1) : Shape{1};
    if (!c.has(1) || c.x(1).rank() == 0) {
        const std::int64_t count = divideUp(x.shape[dim], sizes.at(0));
        c.translator.spend(times(count, 4));
        sizes = evenSizes(x.shape[dim], sizes[0], count);
    }
    const Operands parts = partsOf(x, dim, sizes);
    giveSequence(c, x.values || parts.empty() ? parts : c.translator.emit("split", {x}, parts, {arg("dim", dim)}));
}

void runSequenceMap(Call& c) {
    Operands none;
    std::vector<Operands> piles(c.op.outputs.size());
    for (std::size_t turn = 0; turn < itemsOf(c).size(); ++turn) {
        Operands inputs;
        for (const Operand& input : c.in) inputs.push_back(input.items ? input.items->at(turn) : input);
        collect(runWith(c, bodyNamed(c, "body"), std::move(inputs)), none, piles);
    }
    for (Operands& pile : piles) giveSequence(c, std::move(pile));
}

}  // namespace

void addControlRules(RuleTable& table) {
    add(table, {"If"}, runIf);
    add(table, {"Loop"}, runLoop);
    add(table, {"Scan"}, runScan);
    add(table, {"SequenceEmpty", "SequenceConstruct"}, [](Call& c) { giveSequence(c, c.in); });
    add(table, {"SequenceInsert"}, runInsert);
    add(table, {"SequenceErase"}, runErase);
    add(table, {"SequenceAt"},
        [](Call& c) { c.out = {itemsOf(c)[positionIn(c, 1, static_cast<int>(itemsOf(c).size()))]}; });
    add(table, {"SequenceLength"},
        [](Call& c) { c.out = {constant({}, DType::Int64, {static_cast<double>(itemsOf(c).size())})}; });
    add(table, {"SequenceMap"}, runSequenceMap);
    add(table, {"SplitToSequence"}, runSplitToSequence);
    add(table, {"ConcatFromSequence"}, [](Call& c) {
        c.out = {(c.integer("new_axis", 0) != 0 ? stack : concatenate)(c, itemsOf(c), c.integer("axis", 0))};
    });
    add(table, {"Optional", "OptionalGetElement"}, [](Call& c) { c.out = {c.optional(0)}; });
    add(table, {"OptionalHasElement"}, [](Call& c) { c.out = {constant({}, DType::Bool, {c.has(0) ? 1.0 : 0.0})}; });
}

}  // namespace tidemark::onnx
