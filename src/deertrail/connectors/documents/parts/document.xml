<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships">
  <w:body>
    $body
    <w:sectPr>
      <w:footerReference w:type="default" r:id="footer"/>
      <w:pgSz $page/>
      <w:pgMar w:top="$margin" w:right="$margin" w:bottom="$margin" w:left="$margin" w:header="624" w:footer="624" w:gutter="0"/>
    </w:sectPr>
  </w:body>
</w:document>
