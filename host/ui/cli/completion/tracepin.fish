# Completion of tracepin for fish. In ~/.config/fish/config.fish: tracepin completion fish | source

function __tracepin_complete
    # Fish shows a completion nothing of what follows the cursor.
    set -l before (commandline --current-process --cut-at-cursor | string collect)
    set -l token (commandline --current-token --cut-at-cursor)
    set -l tracepin (commandline --current-process --tokenize)[1]
    set -l lines ($tracepin complete -- "$before" 2>/dev/null)

    # A command that fish knows nothing of gets its files.
    set -l for_files "__tracepin_nothing $token"
    switch (string split --fields 1 \t -- "$lines[1]")
        case files
            complete --do-complete $for_files
        case directories
            complete --do-complete $for_files | string match --entire --regex -- '/(\t|$)'
        case programs
            complete --do-complete "$token"
            complete --do-complete $for_files
        case words
            string join \n -- $lines[2..]
    end
end

complete --command tracepin --erase
complete --command tracepin --no-files --arguments '(__tracepin_complete)'
