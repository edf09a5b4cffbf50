#pragma once

#include <span>
#include <string_view>

#include "ui/widgets/views.h"

// Every analysis in the window, under the question that it answers.
namespace tidemark {

class Document;

struct Analysis {
    const char* title;
    View view;
    std::string_view page;  ///< For a view that has several.
    /// Its heading in the question's menu. Without one, it has a button of its own.
    const char* under = nullptr;
};

struct Question {
    const char* title;
    View companion;  ///< The list that comes forward with it.
    std::span<const Analysis> analyses;
};

std::span<const Question> allQuestions();

/// The widget that shows a view of any of them.
QWidget* makeAnalysisView(View view, Document& document);

}  // namespace tidemark
