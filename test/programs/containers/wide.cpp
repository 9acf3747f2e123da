#include <cwchar>
#include <map>
#include <string>
#include <string_view>
#include <vector>

using namespace std;

struct Texts {
    wstring wide = L"naïve 😀";
    u16string utf16 = u"π😀";
    u32string zero{U"a\0b", 3};
    wstring_view view = wstring_view(L"view of more").substr(0, 4);
    const wchar_t *pointer = L"ends\0here";
    const char16_t *null = nullptr;
    const wchar_t *bad = (const wchar_t *)8;
    wchar_t array[8] = L"arr";
    char16_t full[2] = {u'o', u'k'};
    u16string damaged = {u'a', 0xd800};
    // Their limit is 256 units.
    wstring fits = wstring(256, L'x'), over = wstring(257, L'x');
    const wchar_t *pointerFits = fits.c_str(), *pointerOver = over.c_str();
    u16string split = u16string(255, u'x') + u"😀";
    vector<wchar_t> numbers{1, 2};
    vector<const wchar_t *> list{L"one", L""};
    map<wstring, int> counts{{L"é", 1}};
    const wchar_t *password = wcsdup(L"hunter2");
};

__attribute__((noinline)) void look(const Texts &it) { asm volatile("" : : "r"(&it) : "memory"); }

int main() { look(Texts()); }
