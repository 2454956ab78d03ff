/* Completion scripts for bash and zsh. */
#include "cli/help.h"

static bool takes_path(const struct option_spec *spec)
{
    return strstr(spec->value, "FILE") || strstr(spec->value, "PATH") || strstr(spec->value, "DIR");
}

static bool needs_value(const struct option_spec *spec)
{
    return spec->value && spec->value[0] != '[';
}

static char *choice_words(const struct option_spec *spec)
{
    return spec->choices ? g_strjoinv(" ", (char **)spec->choices) : g_strdup("");
}

static void put_bash_command(const struct command_help *help)
{
    printf("    %s)\n        runs=%s\n        options='", help->command->name, help->usage.takes_command ? "1" : "");
    VEC_EACH(spec, &help->options) {
        if (spec->name)
            printf("--%s ", spec->name);
        else
            printf("-%c ", spec->letter);
    }
    puts("'\n        case $1 in");
    VEC_EACH(spec, &help->options) {
        if (!needs_value(spec))
            continue;
        g_autofree char *words = choice_words(spec);
        g_autofree char *quoted = g_shell_quote(takes_path(spec) ? "/" : words);
        fputs("        ", stdout);
        if (spec->letter)
            printf("-%c%s", spec->letter, spec->name ? " | " : "");
        printf("%s%s) values=%s ;;\n", spec->name ? "--" : "", spec->name ? spec->name : "", quoted);
    }
    puts("        *) return 1 ;;\n        esac\n        ;;");
}

void help_print_bash(const command_helps *helps)
{
    puts("# Sets what $command takes. Fails unless the option $1 needs a value; / stands for a path.\n"
         "_hotlens_look_up() {\n    case $command in");
    VEC_EACH(help, helps)
        put_bash_command(help);
    fputs("    *) return 1 ;;\n    esac\n}\n\n_hotlens() {\n    local commands='", stdout);
    VEC_EACH(help, helps)
        printf("%s ", help->command->name);
    puts("'\n"
         "    local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} i=2 option options values runs\n"
         "    [[ $command == -* ]] && command=profile i=1\n"
         "    if ((COMP_CWORD < i)) || [[ $command == help && $COMP_CWORD == 2 && $word != -* ]]; then\n"
         "        mapfile -t COMPREPLY < <(compgen -W \"$commands\" -- \"$word\")\n"
         "        return\n"
         "    fi\n"
         "    _hotlens_look_up ''\n"
         "    for (( ; i <= COMP_CWORD; i++)); do\n"
         "        option=${COMP_WORDS[i]}\n"
         "        if ((i < COMP_CWORD)) && _hotlens_look_up \"$option\"; then\n"
         "            [[ ${COMP_WORDS[++i]} == = ]] && ((i < COMP_CWORD)) && ((++i))\n"
         "            while ((i + 1 < COMP_CWORD)) && [[ ${COMP_WORDS[i + 1]} == [:=] ]]; do ((i += 2)); done\n"
         "            ((i < COMP_CWORD)) && continue\n"
         "            [[ $word == = ]] && word=\n"
         "            if [[ $values != / ]]; then\n"
         "                compopt +o default 2>/dev/null\n"
         "                mapfile -t COMPREPLY < <(compgen -W \"$values\" -- \"$word\")\n"
         "            fi\n"
         "            return\n"
         "        elif [[ $runs && ($option != -* || ($option == -- && $i != \"$COMP_CWORD\")) ]]; then\n"
         "            [[ $option == -- ]] && ((++i))\n"
         "            if declare -F _command_offset >/dev/null; then\n"
         "                _command_offset \"$i\"\n"
         "            elif ((i == COMP_CWORD)); then\n"
         "                mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
         "            fi\n"
         "            return\n"
         "        fi\n"
         "    done\n"
         "    [[ $word != -* ]] || mapfile -t COMPREPLY < <(compgen -W \"$options\" -- \"$word\")\n"
         "}\n\n"
         "complete -o default -F _hotlens hotlens");
}

static void put_zsh_form(const struct option_spec *spec, const char *flag, const char *joiner)
{
    g_autoptr(GRegex) special = g_regex_new("[][:\\\\]", 0, 0, NULL);
    g_autofree char *help = g_regex_replace(special, spec->help, -1, 0, "\\\\\\0", 0, NULL);
    g_autoptr(GString) form = g_string_new(NULL);
    g_string_printf(form, "*%s%s[%s]", flag, needs_value(spec) ? joiner : "", help);
    if (needs_value(spec)) {
        g_autofree char *value = g_regex_replace(special, spec->value, -1, 0, "\\\\\\0", 0, NULL);
        g_autofree char *words = choice_words(spec);
        g_string_append_printf(form, *words ? ":%s:(%s)" : ":%s:%s", value,
                               *words             ? words
                               : takes_path(spec) ? "_files"
                                                  : " ");
    }
    g_autofree char *quoted = g_shell_quote(form->str);
    printf("        %s \\\n", quoted);
}

void help_print_zsh(const command_helps *helps)
{
    puts("#compdef hotlens\n\nlocal command=profile\nlocal -a summaries=(");
    VEC_EACH(help, helps) {
        g_autofree char *entry = g_strdup_printf("%s:%s", help->command->name, help->command->summary);
        g_autofree char *quoted = g_shell_quote(entry);
        printf("    %s\n", quoted);
    }
    puts(")\n"
         "if [[ $words[2] != -* ]]; then\n"
         "    if ((CURRENT == 2)); then\n"
         "        _describe command summaries\n"
         "        return\n"
         "    fi\n"
         "    command=$words[2]\n"
         "    shift words\n"
         "    ((CURRENT--))\n"
         "fi\n"
         "local dashes=${words[(i)--]}\n"
         "case $command in");
    VEC_EACH(help, helps) {
        printf("%s)\n", help->command->name);
        if (help->usage.takes_command)
            puts("    if ((dashes < CURRENT)); then\n"
                 "        shift $dashes words\n"
                 "        ((CURRENT -= dashes))\n"
                 "        _normal\n"
                 "        return\n"
                 "    fi");
        printf("    _arguments -S %s\\\n", help->usage.takes_command ? "-A '-*' " : "");
        VEC_EACH(spec, &help->options) {
            g_autofree char *name = spec->name ? g_strconcat("--", spec->name, NULL) : NULL;
            if (name)
                put_zsh_form(spec, name, "=");
            if (spec->letter)
                put_zsh_form(spec, (char[]){'-', spec->letter, 0}, "+");
        }
        printf("        %s\n    ;;\n", help->usage.takes_command ? "'*::program:_normal'" : "'*:file:_files'");
    }
    puts("esac");
}
