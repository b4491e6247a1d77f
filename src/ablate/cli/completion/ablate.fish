# Completion of ablate for fish. In config.fish: ablate completion fish | source
function __ablate_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~' $HOME -- $words[1])
    set -l lines ($program complete-words ablate $words[2..] "$typed" 2>/dev/null)
    if test "$lines[1]" = files
        # Fish's own completion of files, as for a command that it does not know.
        complete --do-complete "__ablate_files $typed"
    else
        string join \n -- $lines[2..]
    end
end
complete --command ablate --no-files --arguments '(__ablate_complete)'
