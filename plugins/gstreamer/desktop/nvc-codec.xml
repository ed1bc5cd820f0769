<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="video/x-nvc">
    <comment>nvc video</comment>
    <magic><match type="string" offset="0" value="\x8aNVC"/></magic>
    <glob pattern="*.nvc"/>
  </mime-type>
</mime-info>
