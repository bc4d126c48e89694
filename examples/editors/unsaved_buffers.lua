-- Lets agent-cli see unsaved buffers in Neovim. CodeCompanion 19.22 would answer with the file on
-- disk, so this reaches into its internals. Load it after CodeCompanion's setup.
local fs = require("codecompanion.interactions.chat.acp.fs")
local buffer_of = require("codecompanion.utils.buffers").get_bufnr_from_path
local read, write = fs.read_text_file, fs.write_text_file
fs.read_text_file = function(path, opts)
  local buffer = buffer_of(path)
  if buffer and vim.bo[buffer].modified then
    return true, table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n")
  end
  return read(path, opts)
end
fs.write_text_file = function(path, text)
  local buffer = buffer_of(path)
  if buffer and vim.bo[buffer].modified then -- agent-cli has saved your text and its change already
    return pcall(vim.api.nvim_buf_call, buffer, function() vim.cmd("edit!") end)
  end
  return write(path, text)
end
