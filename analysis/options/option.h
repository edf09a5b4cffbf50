#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "analysis/graph/graph.h"
#include "analysis/options/change.h"

namespace tidemark {

/// All that is known of one setting outside the pass that models it. The command's flag, the window's control, the
/// field in projects and plans, the words in a description and the advice follow from this.
struct SetupOption {
    enum class Control : std::uint8_t {
        More,  ///< In the window's second row, which is hidden at first.
        Main,
        Own,  ///< The window builds one by hand.
        // The three groups of the window's Parallelism row.
        Cluster,  ///< The devices and their links.
        Degree,   ///< Among how many ranks something is split.
        Split,    ///< How it is split.
    };
    struct Named {
        std::string name, label;
    };
    /// Other words for one of the choices. Without a name they could mean several, and `why` says which.
    struct Alias {
        std::vector<std::string> words;
        std::string name;
        std::string why;
    };
    using Values = std::vector<std::string>;
    /// In a list, a word for several choices.
    struct Preset {
        std::string name, label;
        Values names;
    };

    std::string name;   ///< "frozen-weights"
    std::string label;  ///< "Frozen weights"
    std::string help;
    std::string valueName = "NAME";
    std::string whenEmpty = "off";  ///< What an empty field of the window stands for.
    Control control = Control::More;
    bool repeatable = false;
    bool trainingOnly = false;
    bool ofOneModel = false;  ///< Another model, or a new export, may not allow it.
    /// Files leave any other option out at its default, so that releases which lack it still read them.
    bool alwaysStored = false;
    std::vector<Alias> aliases;
    std::vector<Preset> presets;
    /// Whether it has any effect, if that depends on other options. The window hides an idle one at its default.
    std::function<bool(const Setup&)> matters;
    /// Its part of `describe`; may be empty.
    std::function<std::string(const Setup&)> phrase;
    /// Those that may lower the peak. Of two at one price, the later goes further.
    std::function<std::vector<Change>(const Setup&)> changes;
    /// Refuses typed words that do not hold for this graph.
    std::function<void(const Graph&, const std::string&)> check;

    // The functions below fill in the rest.
    std::vector<Named> choices;
    std::function<void(Setup&, const std::string&)> read;  ///< Throws InputError. A repeatable one adds a value.
    std::function<Values(const Setup&)> write;
    std::function<void(Setup&)> reset;

    bool isDefault(const Setup& setup) const { return write(setup) == write(Setup()); }
    bool appliesTo(const Setup& setup) const { return !trainingOnly || setup.mode == Mode::Train; }
    /// The place in `choices` of a name, label or alias, in any letter case and punctuation. Throws InputError.
    int choiceFor(const std::string& typed) const;
    /// The same for each word of a list.
    std::vector<int> choicesIn(const std::string& list) const;
    /// "Pure bf16", "embed; mlp"
    std::string shown(const Setup& setup) const;
};

/// "train, inference"
std::string namesOfChoices(const SetupOption& option);

template <class Field>
std::function<void(Setup&)> resetting(Field Setup::*field) {
    return [field](Setup& setup) { setup.*field = Setup().*field; };
}

template <class Enum>
std::vector<SetupOption::Named> namedChoicesOf() {
    std::vector<SetupOption::Named> all;
    for (const Choice<Enum>& choice : choicesOf<Enum>())
        all.push_back({std::string(choice.name), std::string(choice.label)});
    return all;
}

/// Takes any number of its choices.
template <class Enum>
SetupOption listOption(std::set<Enum> Setup::*field, SetupOption option) {
    option.valueName = "NAMES";
    option.repeatable = true;
    option.choices = namedChoicesOf<Enum>();
    option.read = [field, option](Setup& setup, const std::string& list) {
        for (const int index : option.choicesIn(list)) (setup.*field).insert(choicesOf<Enum>()[index].value);
    };
    option.write = [field](const Setup& setup) { return namesOf(setup.*field); };
    option.reset = resetting(field);
    return option;
}

template <class Enum>
SetupOption choiceOption(Enum Setup::*field, SetupOption option) {
    option.choices = namedChoicesOf<Enum>();
    option.read = [field, option](Setup& setup, const std::string& typed) {
        setup.*field = choicesOf<Enum>()[option.choiceFor(typed)].value;
    };
    option.write = [field](const Setup& setup) {
        return SetupOption::Values{std::string(choiceOf(setup.*field).name)};
    };
    option.reset = resetting(field);
    return option;
}

/// One whose default is 0 is off then, and also takes "0" and "off".
SetupOption countOption(int Setup::*field, int most, SetupOption option);

/// Advice to choose `to` wherever the setup has one of `from`.
template <class Enum>
struct ChoiceAdvice {
    std::vector<Enum> from;
    Enum to;
    std::string title, caveat;
    Price price = Price::Nothing;
    bool trainingOnly = false;
};

template <class Enum>
std::function<std::vector<Change>(const Setup&)> offering(Enum Setup::*field, std::vector<ChoiceAdvice<Enum>> offers) {
    return [field, offers = std::move(offers)](const Setup& setup) {
        std::vector<Change> changes;
        for (const ChoiceAdvice<Enum>& offer : offers) {
            if (std::ranges::count(offer.from, setup.*field) == 0) continue;
            if (offer.trainingOnly && setup.mode != Mode::Train) continue;
            const auto make = [field, to = offer.to](Setup& changed) { changed.*field = to; };
            changes.push_back({offer.title, offer.caveat, offer.price, make});
        }
        return changes;
    };
}

}  // namespace tidemark
