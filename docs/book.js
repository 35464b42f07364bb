// The page shrinks a wide figure to fit, so a click opens it at full size.
for (const image of document.querySelectorAll("article img:not(a img)")) {
  const link = document.createElement("a");
  Object.assign(link, { href: image.src, className: "enlarge", title: "Enlarge" });
  image.replaceWith(link);
  link.append(image);
}
