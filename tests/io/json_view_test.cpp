#include "src/io/json_view.h"

#include <QTest>

#include "tests/support/refusal.h"
#include "tests/support/registry.h"

namespace tidemark::test {

class JsonViewTest : public QObject {
    Q_OBJECT

    /// What is visited, and then what is left.
    static std::string inParts(const std::string& text) {
        std::string seen;
        const auto visit = [&](std::string_view key, JsonView part) { seen.append(key).append(part.dump() + " "); };
        JsonParser parser;
        const JsonView rest = parser.parseInParts(text, "/g", {{"list", visit}, {"named", visit}});
        return seen + rest.dump();
    }

private slots:
    void takesWhatTheOtherParserTakes() {
        JsonParser parser;
        const JsonView view = parser.parse("\xef\xbb\xbf{\"a\": 1, \"a\": 2, \"huge\": 100000000000000000000000}");
        QCOMPARE(view.at("a").integer(), 2);
        QCOMPARE(view.at("huge").number(), 1e23);
        QCOMPARE(view.at("huge").integer(), INT64_MAX);
        VERIFY_REFUSED(view.at("b"), "key 'b' not found");
        VERIFY_REFUSED(view.at("a").text(), "2 is not text");
        VERIFY_REFUSED(parser.parse("[1,\n2,]"), "line 2");
        VERIFY_REFUSED(parser.parse(""), "empty");
    }

    void partsAreVisitedInOrderAndLeftOut() {
        QCOMPARE(inParts(R"({"g": {"named": {"x": {"a": "}"} , "y": {}}, "z": 1, "list": [ {"b": [2]} ]}, "h": 3})"),
                 R"(x{"a":"}"} y{} {"b":[2]} {"g":{"named":{},"z":1,"list":[]},"h":3})");
        QCOMPARE(inParts(R"({"g": {"list": [], "named": null}})"), R"({"g":{"list":[],"named":null}})");
        QCOMPARE(inParts(R"({"list": [{}]})"), R"({"list":[{}]})");
    }

    void damageAnywhereIsRefused() {
        const std::string whole = R"({"g":{"list":[{"a":1},{"b":[2]}],"named":{"x":{}}},"h":[3]})";
        for (std::size_t length = 1; length < whole.size(); ++length)
            VERIFY_REFUSED(inParts(whole.substr(0, length)), "not valid JSON");
        VERIFY_REFUSED(inParts(R"({"g":{"list":[{"a":tru}]}})"), "not valid JSON");
        VERIFY_REFUSED(inParts(R"({"g":{"list":[{},7]}})"), "not valid JSON");
    }
};

TIDEMARK_SUITE(JsonViewTest)

}  // namespace tidemark::test

#include "json_view_test.moc"
