# Says once that the program is missing, and again if it is found and then lost. notice.ps1 does the same.
told="${CLAUDE_PLUGIN_DATA:?}/told"
if command -v backstory >/dev/null; then
    rm -f "$told"
elif [ ! -e "$told" ]; then
    cat "$CLAUDE_PLUGIN_ROOT/hooks/notice.json"
    mkdir -p "$CLAUDE_PLUGIN_DATA" && touch "$told"
fi
exit 0
