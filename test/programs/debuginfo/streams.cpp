// Gives the compiled part of libstdc++ some work, for the comparison with GDB.
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <memory_resource>
#include <sstream>
#include <unordered_map>

int main(int, char **argv)
{
    std::stringstream text;
    text << std::setw(12) << std::showbase << std::hex << 48879 << std::dec << ' ' << -2.5e-3 << ' ' << std::boolalpha
         << true << " 2024-02-29 " << std::put_money(1234.0L) << " and the rest\n";
    long number;
    double fraction;
    bool truth;
    std::tm date = {};
    std::string rest;
    text >> std::hex >> number >> fraction >> truth >> std::get_time(&date, " %Y-%m-%d");
    std::getline(text, rest);
    rest.replace(1, 2, "a longer piece of text").insert(0, 20, '-').erase(rest.rfind("the"), 3);

    std::pmr::unsynchronized_pool_resource pool;
    std::pmr::map<int, std::pmr::string> ordered(&pool);
    std::unordered_map<std::string, int> hashed;
    for (int i = 0; i < 60; i++) ordered[i * 37 % 61] = rest.substr(i % 9), hashed[std::to_string(i)] = i;
    for (int i = 0; i < 60; i += 2) ordered.erase(i);

    const std::filesystem::path self = std::filesystem::canonical(argv[0]);
    for (const auto &entry : std::filesystem::recursive_directory_iterator(self.parent_path()))
        std::cout << (entry.path() / "../x.y").lexically_normal().lexically_relative("/tmp").replace_extension("z");
    std::ifstream file(self);
    file.seekg(1).ignore(2).read(rest.data(), 8);
    try {
        rest.at(1000);
    } catch (const std::exception &error) {
        std::cout << dynamic_cast<const std::logic_error &>(error).what() << std::put_time(&date, " %c") << std::endl;
    }
}
