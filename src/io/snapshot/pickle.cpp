#include "src/io/snapshot/pickle.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "analysis/support/error.h"
#include "analysis/support/units.h"

namespace tidemark {

/// The stack machine of Python's `pickletools`, with only the instructions that make data.
class Pickle::Machine {
public:
    Machine(Pickle& made, std::string_view bytes) : made_(made), rest_(bytes), size_(bytes.size()) {}

    Value run(const std::stop_token& stop) {
        for (std::uint32_t count = 0;; ++count) {
            if (count % 65536 == 0) watchLimits(stop);
            const auto code = take<std::uint8_t>();
            if (code == 'j') {  // Most of a snapshot is references to frames.
                recall(take<std::uint32_t>());
            } else if (code == '.') {
                return last(1).front();
            } else if (!pushScalar(code) && !build(code)) {
                manage(code);
            }
        }
    }

private:
    [[noreturn]] void damaged() const { refuse("the pickle is damaged at byte {}", size_ - rest_.size()); }

    void watchLimits(const std::stop_token& stop) const {
        throwIfStopped(stop);
        const std::size_t objects = made_.containers_.size() + made_.texts_.size() + made_.integers_.size();
        if (std::max({objects, stack_.size(), memo_.size(), made_.items_.size() / 4}) > mostPickledObjects)
            refuse("the pickle has more than the limit of {} million objects", mostPickledObjects / 1'000'000);
    }

    std::string_view takeBytes(std::uint64_t count) {
        if (count > rest_.size()) refuse("the pickle ends early, as when a process is killed while it writes");
        const std::string_view taken(rest_.data(), count);
        rest_.remove_prefix(count);
        return taken;
    }

    template <class Number>
    Number take() {
        static_assert(std::endian::native == std::endian::little);
        Number number = 0;
        std::memcpy(&number, takeBytes(sizeof number).data(), sizeof number);
        return number;
    }

    /// Bytes after their count, which has one, four or eight bytes by the instruction.
    std::string_view takeCounted(std::uint8_t code, std::uint8_t ofByte, std::uint8_t ofWord) {
        return takeBytes(code == ofByte   ? take<std::uint8_t>()
                         : code == ofWord ? take<std::uint32_t>()
                                          : take<std::uint64_t>());
    }

    void push(Kind kind, std::size_t index) {
        stack_.push_back({static_cast<std::uint32_t>(index << 3 | static_cast<std::size_t>(kind))});
    }

    void pushInteger(std::int64_t number) {
        if (number >= 0 && number < 1 << 29) return push(Kind::Small, number);
        push(Kind::Integer, made_.integers_.size());
        made_.integers_.push_back(number);
    }

    /// Two's complement. An unsigned 64-bit number, such as a stream's handle, has a ninth byte of zero.
    void pushLong(std::string_view bytes) {
        if (bytes.size() > 9 || (bytes.size() == 9 && bytes[8] != 0)) return push(Kind::Other, 0);
        std::int64_t number = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
        std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
        pushInteger(number);
    }

    void pushText(std::string_view text) {
        push(Kind::Text, made_.texts_.size());
        made_.texts_.push_back(text);
    }

    void pushOther(std::string_view /*content*/) { push(Kind::Other, 0); }

    bool pushScalar(std::uint8_t code) {
        // clang-format off
        switch (code) {
            case 'K': pushInteger(take<std::uint8_t>()); break;
            case 'M': pushInteger(take<std::uint16_t>()); break;
            case 'J': pushInteger(take<std::int32_t>()); break;
            case 0x88: case 0x89: pushInteger(code == 0x88 ? 1 : 0); break;
            case 0x8a: case 0x8b: pushLong(takeCounted(code, 0x8a, 0x8b)); break;
            case 0x8c: case 'X': case 0x8d: pushText(takeCounted(code, 0x8c, 'X')); break;
            case 'U': case 'T': pushText(takeCounted(code, 'U', 'T')); break;
            case 'C': case 'B': case 0x8e: pushOther(takeCounted(code, 'C', 'B')); break;
            case 'G': case 'N': pushOther(takeBytes(code == 'G' ? 8 : 0)); break;
            case 'h': recall(take<std::uint8_t>()); break;
            default: return false;
        }
        // clang-format on
        return true;
    }

    bool build(std::uint8_t code) {
        // clang-format off
        switch (code) {
            case ']': case ')': pushContainer(Kind::List, 0); break;
            case '}': pushContainer(Kind::Dict, 0); break;
            case 0x85: case 0x86: case 0x87: pushContainer(Kind::List, code - 0x84); break;
            case 't': case 'l': pushContainer(Kind::List, closeMark()); break;
            case 'd': pushContainer(Kind::Dict, closeMark()); break;
            case 'a': extend(Kind::List, 1); break;
            case 'e': extend(Kind::List, closeMark()); break;
            case 's': extend(Kind::Dict, 2); break;
            case 'u': extend(Kind::Dict, closeMark()); break;
            default: return false;
        }
        // clang-format on
        return true;
    }

    void manage(std::uint8_t code) {
        if (code == '(') {
            if (marks_.size() == deepestPickle) refuse("the pickle nests deeper than the limit of {}", deepestPickle);
            marks_.push_back(stack_.size());
        } else if (code == 0x94 || code == 'q' || code == 'r') {
            remember(code == 0x94 ? memo_.size() : code == 'q' ? take<std::uint8_t>() : take<std::uint32_t>());
        } else if (code == 0x95) {
            take<std::uint64_t>();  // Frames only help a reader to buffer.
        } else if (code == 0x80) {
            if (const int protocol = take<std::uint8_t>(); protocol > 5)
                refuse("pickle protocol {} is unknown", protocol);
        } else if (std::string_view("cRbioPQ\x81\x82\x83\x84\x92\x93").find(static_cast<char>(code)) !=
                   std::string_view::npos) {
            refuse(
                "this pickle would import or call Python code, which a CUDA memory snapshot never does; nothing in it "
                "was run. For a model, write a graph with tidemark.capture");
        } else {
            refuse("the pickle has instruction {:#04x} at byte {}, which no CUDA memory snapshot has", code,
                   size_ - rest_.size() - 1);
        }
    }

    std::span<const Value> last(std::size_t count) const {
        if (count > stack_.size() - (marks_.empty() ? 0 : marks_.back())) damaged();
        return std::span(stack_).last(count);
    }

    std::size_t closeMark() {
        if (marks_.empty()) damaged();
        const std::size_t count = stack_.size() - marks_.back();
        marks_.pop_back();
        return count;
    }

    void remember(std::size_t slot) {
        // Picklers number their objects in order.
        if (slot > memo_.size() + 256) damaged();
        if (slot >= memo_.size()) memo_.resize(slot + 1);
        memo_[slot] = last(1).front();
    }

    void recall(std::size_t slot) {
        if (slot >= memo_.size()) damaged();
        stack_.push_back(memo_[slot]);
    }

    /// A million events have a few hundred stacks between them, so a list is looked up among recent ones.
    Container store(Kind kind, std::span<const Value> items) {
        if (kind == Kind::Dict && items.size() % 2 != 0) damaged();
        if (items.empty()) return {};
        const Container fresh{static_cast<std::uint32_t>(made_.items_.size()),
                              static_cast<std::uint32_t>(items.size())};
        if (kind == Kind::List) {
            const std::string_view bytes(reinterpret_cast<const char*>(items.data()), items.size_bytes());
            Container& seen = recent_[std::hash<std::string_view>()(bytes) % recent_.size()];
            if (seen.count == fresh.count && std::memcmp(&made_.items_[seen.start], bytes.data(), bytes.size()) == 0)
                return seen;
            seen = fresh;
        }
        made_.items_.insert(made_.items_.end(), items.begin(), items.end());
        return fresh;
    }

    void pushContainer(Kind kind, std::size_t count) {
        made_.containers_.push_back(store(kind, last(count)));
        stack_.resize(stack_.size() - count);
        push(kind, made_.containers_.size() - 1);
    }

    void extend(Kind kind, std::size_t count) {
        const Value target = last(count + 1).front();
        if (target.kind() != kind || (kind == Kind::Dict && count % 2 != 0)) damaged();
        Container& container = made_.containers_[target.index()];
        const std::span<const Value> added = last(count);
        if (container.count == 0) {
            container = store(kind, added);
        } else {
            if (container.count != isGrown) {
                const std::span<const Value> before = made_.items(target);
                container = {static_cast<std::uint32_t>(made_.grown_.size()), isGrown};
                made_.grown_.emplace_back(before.begin(), before.end());
            }
            std::vector<Value>& all = made_.grown_[container.start];
            all.insert(all.end(), added.begin(), added.end());
        }
        stack_.resize(stack_.size() - count);
    }

    Pickle& made_;
    std::string_view rest_;
    std::size_t size_;
    std::vector<Value> stack_, memo_;
    std::vector<std::size_t> marks_;
    std::vector<Container> recent_ = std::vector<Container>(std::clamp<std::size_t>(size_ / 256, 1, 1 << 18));
};

Pickle::Pickle(std::string_view bytes, const std::stop_token& stop) {
    if (bytes.size() > largestPickle) refuse("the file is larger than the limit of {}", formatBytes(largestPickle));
    root_ = Machine(*this, bytes).run(stop);
}

std::span<const Pickle::Value> Pickle::items(Value value) const {
    if (value.kind() != Kind::List && value.kind() != Kind::Dict) return {};
    const Container& container = containers_[value.index()];
    if (container.count == isGrown) return grown_[container.start];
    return std::span(items_).subspan(container.start, container.count);
}

}  // namespace tidemark
