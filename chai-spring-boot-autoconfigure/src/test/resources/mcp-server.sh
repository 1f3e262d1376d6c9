# The smallest MCP server: its tool "who" tells its process id and two of its variables.
while read -r line; do
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"who","inputSchema":{}},{"name":"drop","inputSchema":{}}]}' ;;
    *'"tools/call"'*) result='{"content":[{"type":"text","text":"'"$$ $MY_MODE $myMode_2"'"}]}' ;;
    *) continue ;;
  esac
  id=${line#*\"id\":}
  echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%[,\}]*},\"result\":$result}"
done
