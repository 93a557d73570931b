// A C++ program with many different stacks: regular expressions, an expression parser, maps, sorting and streams.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <random>
#include <regex>
#include <sstream>

static std::mt19937 random_numbers(1);

static std::string expression(int depth) {
    if (!depth || random_numbers() % 8 == 0)
        return std::to_string(random_numbers() % 1000);
    return "(" + expression(depth - 1) + "+-*"[random_numbers() % 3] + expression(depth - 1) + ")";
}

using Value = std::function<double()>;

static Value parse(std::istream &text) {
    if (text.peek() != '(') {
        int number;
        text >> number;
        return [number] { return number; };
    }
    text.get();
    auto left = std::make_shared<Value>(parse(text));
    int sign = text.get();
    auto right = std::make_shared<Value>(parse(text));
    text.get();
    return [=] {
        return sign == '+' ? (*left)() + (*right)() : sign == '-' ? (*left)() - (*right)() : (*left)() * (*right)();
    };
}

static size_t count_words(const std::string &text) {
    std::regex word("(\\d+|[a-z]\\w*)([-+*](\\d{2,3}))?");
    std::map<std::string, int> counts;
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
        counts[at->str()]++;
    std::vector<std::pair<std::string, int>> sorted(counts.begin(), counts.end());
    std::stable_sort(sorted.begin(), sorted.end(), [](auto &a, auto &b) { return a.second > b.second; });
    return sorted.size();
}

int main() {
    std::cout << "ready" << std::endl;
    for (;;) {
        std::istringstream text(expression(12));
        std::ostringstream result;
        result << parse(text)() << count_words(text.str().substr(0, 2000));
    }
}
